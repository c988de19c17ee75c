#include "core/gateway/fixture_instance.hpp"

#include <crashlab/boundary.hpp>

namespace crashlab {
namespace {

/// A request as the C table shows it.
class RequestView {
  public:
    explicit RequestView(const HttpRequest& request) {
        headers_.reserve(request.headers.size());
        for (const auto& [name, value] : request.headers) {
            headers_.push_back({bytes(name), bytes(value)});
        }
        table_ = {sizeof(crashlab_request), bytes(request.method), bytes(request.target),
                  headers_.data(),          headers_.size(),       bytes(request.body)};
    }

    [[nodiscard]] const crashlab_request* table() const { return &table_; }

  private:
    std::vector<crashlab_header> headers_;
    crashlab_request table_{};
};

} // namespace

/// One reply being made.
struct FixtureInstance::Exchange {
    FixtureInstance& owner;
    ReplyTarget target;
    crashlab_reply table{};
    std::list<Exchange>::iterator place;
    HttpResponse response;
    bool streaming = false;

    template <typename Work>
    static void run(void* self, Work work) {
        auto& exchange = *static_cast<Exchange*>(self);
        exchange.owner.guard([&] { work(exchange); });
    }

    void announce() {
        if (response.status < 200 || response.status > 599) {
            throw failure("plugin_not_usable", "the fixture " + owner.plan_.name + " replied with no valid status");
        }
        if (target.on_head) {
            target.on_head(response);
        }
    }

    void chunk(std::string_view bytes) {
        if (!target.client) {
            response.body += bytes;
            return;
        }
        if (!std::exchange(streaming, true)) {
            announce();
            target.client->begin_stream(response);
        }
        target.client->stream(bytes);
    }

    void end(std::string_view bytes) {
        if (streaming) {
            target.client->stream(bytes);
            target.client->end_stream();
        } else {
            response.body += bytes;
            announce();
            if (target.client) {
                target.client->send(response);
            }
        }
        if (target.on_end) {
            ++owner.endings_due_;
            owner.loop_.post([&due = owner.endings_due_, next = std::move(target.on_end), whole = std::move(response)] {
                --due;
                next(whole);
            });
        }
        owner.exchanges_.erase(place);
    }
};

template <typename Function, typename... Arguments>
std::string FixtureInstance::call(Function function, Arguments... arguments) {
    try {
        return ask(function, arguments...);
    } catch (const std::exception& error) {
        throw failure("fixture_failed",
                      "the fixture " + plan_.name + " (" + plan_.plugin.entry->id + ") failed: " + error.what());
    }
}

FixtureInstance::FixtureInstance(const FixturePlan& plan, Loop& loop, PutFile put_file)
    : plan_(plan), loop_(loop),
      put_file_(std::move(put_file)), services_{sizeof(crashlab_trial), this,
                                                [](void* context, crashlab_bytes path, crashlab_bytes content) {
                                                    auto& self = *static_cast<FixtureInstance*>(context);
                                                    self.guard([&] { self.put_file_(view(path), view(content)); });
                                                },
                                                [](void* context, std::uint32_t milliseconds, void (*callback)(void*),
                                                   void* argument) {
                                                    auto& self = *static_cast<FixtureInstance*>(context);
                                                    self.loop_.after(std::chrono::milliseconds(milliseconds),
                                                                     [&self, callback, argument] {
                                                                         if (self.open_) {
                                                                             callback(argument);
                                                                         }
                                                                     });
                                                }} {
    call(plan.plugin->open, bytes(plan.config), &services_, &instance_);
    open_ = true;
}

FixtureInstance::~FixtureInstance() {
    if (open_) {
        // The box may be gone, so whatever the fixture still says goes nowhere.
        put_file_ = [](auto /*path*/, auto /*content*/) {};
        for (auto& exchange : exchanges_) {
            exchange.target = {};
            exchange.streaming = false;
        }
        plan_.plugin->close(instance_, {nullptr, [](void* /*context*/, crashlab_bytes /*state*/) {}});
    }
}

json::object FixtureInstance::close() {
    open_ = false;
    return parse_object(call(plan_.plugin->close, instance_));
}

json::object FixtureInstance::name_point(const HttpRequest& request) {
    return parse_object(call(plan_.plugin->name_point, instance_, RequestView(request).table()));
}

void FixtureInstance::handle(const HttpRequest& request, ReplyTarget target) {
    call(plan_.plugin->handle, instance_, RequestView(request).table(), open_exchange(std::move(target)));
}

void FixtureInstance::refuse(const HttpRequest& request, int status, ReplyTarget target) {
    call(plan_.plugin->refuse, instance_, RequestView(request).table(), status, open_exchange(std::move(target)));
}

void FixtureInstance::guard(const std::function<void()>& work) noexcept {
    try {
        work();
    } catch (...) {
        ++endings_due_; // Keeps the trial from finishing before it is thrown.
        loop_.post([error = std::current_exception()] { std::rethrow_exception(error); });
    }
}

const crashlab_reply* FixtureInstance::open_exchange(ReplyTarget target) {
    exchanges_.push_front({*this, std::move(target)});
    auto& opened = exchanges_.front();
    opened.place = exchanges_.begin();
    opened.table = {
        sizeof(crashlab_reply),
        &opened,
        [](void* self, crashlab_bytes data) {
            Exchange::run(self, [&](Exchange& exchange) { exchange.target.on_effect(parse_json(view(data))); });
        },
        [](void* self, std::int32_t status, const crashlab_header* headers, std::size_t count) {
            Exchange::run(self, [&](Exchange& exchange) {
                exchange.response.status = status;
                for (std::size_t index = 0; index < count; ++index) {
                    exchange.response.headers.emplace_back(view(headers[index].name), view(headers[index].value));
                }
            });
        },
        [](void* self, crashlab_bytes data) {
            Exchange::run(self, [&](Exchange& exchange) { exchange.chunk(view(data)); });
        },
        [](void* self, crashlab_bytes data) {
            Exchange::run(self, [&](Exchange& exchange) { exchange.end(view(data)); });
        },
        [](void* self) -> std::int32_t {
            const auto& exchange = *static_cast<Exchange*>(self);
            return exchange.owner.cancelled_ || (exchange.target.client && exchange.target.client->gone()) ? 1 : 0;
        }};
    return &opened.table;
}

} // namespace crashlab
