#pragma once

#include <crashlab/abi/fixture.h>

#include <crashlab/plugin.hpp>
#include <memory>
#include <optional>
#include <span>

namespace crashlab {

using Headers = std::vector<std::pair<std::string, std::string>>;

/// Valid during the call that received it.
class Request {
  public:
    explicit Request(const crashlab_request* table) : table_(table) {}

    [[nodiscard]] std::string_view method() const { return view(table_->method); }
    [[nodiscard]] std::string_view target() const { return view(table_->target); }
    [[nodiscard]] std::string_view path() const { return target().substr(0, target().find('?')); }
    [[nodiscard]] std::string_view body() const { return view(table_->body); }
    [[nodiscard]] std::string_view fault() const { return view(table_->fault); }
    [[nodiscard]] std::span<const crashlab_header> headers() const { return {table_->headers, table_->header_count}; }

    [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const {
        for (const auto& header : headers()) {
            if (equals_ignoring_case(view(header.name), name)) {
                return view(header.value);
            }
        }
        return std::nullopt;
    }

  private:
    friend class Reply;

    const crashlab_request* table_;
};

/// May be copied, and completed later from a timer.
class Reply {
  public:
    explicit Reply(const crashlab_reply* table) : table_(table) {}

    void effect(const json::value& data) const { table_->effect(table_->context, bytes(json::serialize(data))); }

    void head(int status, const Headers& headers) const {
        std::vector<crashlab_header> views;
        for (const auto& [name, value] : headers) {
            views.push_back({bytes(name), bytes(value)});
        }
        table_->head(table_->context, status, views.data(), views.size());
    }

    void chunk(std::string_view data) const { table_->chunk(table_->context, bytes(data)); }
    void end(std::string_view data = {}) const { table_->end(table_->context, bytes(data)); }
    [[nodiscard]] bool cancelled() const { return table_->cancelled(table_->context) != 0; }
    /// Leaves the whole reply to the server in the fixture's box.
    void forward(const Request& request) const { table_->forward(table_->context, request.table_); }

    void send_json(int status, const json::value& body) const {
        head(status, {{"Content-Type", "application/json"}});
        end(json::serialize(body));
    }

  private:
    const crashlab_reply* table_;
};

class Trial {
  public:
    explicit Trial(const crashlab_trial* table) : table_(table) {}

    void put_file(std::string_view path, std::string_view content) const {
        table_->put_file(table_->context, bytes(path), bytes(content));
    }

    void after(std::uint32_t milliseconds, void (*callback)(void*), void* argument) const {
        table_->after(table_->context, milliseconds, callback, argument);
    }

  private:
    const crashlab_trial* table_;
};

/// `Fixture` has `schema`, `static json::object plan(const json::object& request, const Project&)`, a
/// constructor from `(const json::object& config, Trial)`, `json::object name_point(const Request&)` and
/// `void handle(const Request&, Reply)`. It may add `void refuse(const Request&, int status, Reply)` for its
/// own error format, and `json::object state()` for the ledger.
template <typename Fixture>
struct FixtureOf {
    static constexpr const char* id = CRASHLAB_FIXTURE;

    static void refuse(Fixture& fixture, const Request& request, int status, Reply reply) {
        if constexpr (requires { fixture.refuse(request, status, reply); }) {
            fixture.refuse(request, status, reply);
        } else {
            reply.send_json(status, json::object{{"error", json::object{{"status", status}}}});
        }
    }

    static json::object close(std::unique_ptr<Fixture> fixture) {
        if constexpr (requires { fixture->state(); }) {
            return fixture->state();
        } else {
            return {};
        }
    }

    static constexpr crashlab_fixture table{
        sizeof(crashlab_fixture),
        Fixture::schema,
        [](crashlab_bytes request, const crashlab_project* project, crashlab_sink sink) {
            return answer(sink, [&] { return Fixture::plan(parse_object(view(request)), Project(project)); });
        },
        [](crashlab_bytes config, const crashlab_trial* trial, void** instance, crashlab_sink sink) {
            return answer(sink, [&] {
                *instance = std::make_unique<Fixture>(parse_object(view(config)), Trial(trial)).release();
            });
        },
        [](void* instance, const crashlab_request* request, crashlab_sink sink) {
            return answer(sink, [&] { return static_cast<Fixture*>(instance)->name_point(Request(request)); });
        },
        [](void* instance, const crashlab_request* request, const crashlab_reply* reply, crashlab_sink sink) {
            return answer(sink, [&] { static_cast<Fixture*>(instance)->handle(Request(request), Reply(reply)); });
        },
        [](void* instance, const crashlab_request* request, std::int32_t status, const crashlab_reply* reply,
           crashlab_sink sink) {
            return answer(sink,
                          [&] { refuse(*static_cast<Fixture*>(instance), Request(request), status, Reply(reply)); });
        },
        [](void* instance, crashlab_sink sink) {
            return answer(sink, [&] { return close(std::unique_ptr<Fixture>(static_cast<Fixture*>(instance))); });
        }};
};

} // namespace crashlab
