#include "core/gateway/fixture_instance.hpp"

#include "core/loader/calls.hpp"
#include "core/loader/interfaces.hpp"
#include "core/loader/library.hpp"

namespace crashlab {
namespace {

/// A request as the C table shows it.
class RequestView {
  public:
    explicit RequestView(const HttpRequest& request, std::string_view own_fault = {}) {
        headers_.reserve(request.headers.size());
        for (const auto& [name, value] : request.headers) {
            headers_.push_back({bytes(name), bytes(value)});
        }
        table_ = {sizeof(crashlab_request), bytes(request.method), bytes(request.target), headers_.data(),
                  headers_.size(),          bytes(request.body),   bytes(own_fault)};
    }

    [[nodiscard]] const crashlab_request* table() const { return &table_; }

  private:
    std::vector<crashlab_header> headers_;
    crashlab_request table_{};
};

HttpRequest copy_request(const crashlab_request& table) {
    HttpRequest request{.method = std::string(view(table.method)),
                        .target = std::string(view(table.target)),
                        .body = std::string(view(table.body))};
    for (std::size_t index = 0; index < table.header_count; ++index) {
        request.headers.emplace_back(view(table.headers[index].name), view(table.headers[index].value));
    }
    return request;
}

const crashlab_reply_reader* find_reply_reader(const crashlab_plugin& plugin) {
    const auto* table = static_cast<const crashlab_reply_reader*>(find_table(plugin, CRASHLAB_REPLY_READER));
    if (table != nullptr) {
        check_table(plugin, CRASHLAB_REPLY_READER, table);
    }
    return table;
}

} // namespace

/// One reply being made.
struct FixtureInstance::Exchange {
    FixtureInstance& owner;
    ReplyTarget target;
    crashlab_reply table{};
    std::list<Exchange>::iterator place;
    HttpResponse response;
    bool streaming = false;
    bool ended = false;
    /// Set once the reply is left to a service.
    std::shared_ptr<Passage> passage;
    std::uint64_t number = 0;

    template <typename Work>
    static void run(void* self, Work work) {
        auto& exchange = *static_cast<Exchange*>(self);
        exchange.owner.guard([&] {
            if (exchange.ended || exchange.passage) {
                throw misbehaved(exchange.owner.plugin(), "went on with a reply that it had ended");
            }
            work(exchange);
        });
    }

    void announce() {
        if (response.status < 200 || response.status > 599) {
            throw misbehaved(owner.plugin(), "replied with the status " + std::to_string(response.status) +
                                                 ", where one from 200 to 599 is needed");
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
        leave();
    }

    void break_off() {
        if (target.client) {
            target.client->drop();
        }
        response = {};
        leave();
    }

    void leave() {
        if (target.on_end) {
            ++owner.unfinished_;
            owner.loop_.post([&due = owner.unfinished_, next = std::move(target.on_end), whole = std::move(response)] {
                --due;
                next(whole);
            });
        }
        owner.unfinished_ -= target.is_agents ? 1 : 0;
        // The latest few are kept, so that a fixture that replies twice is told so.
        constexpr std::size_t most_kept = 64;
        auto& ended_ones = owner.ended_;
        if (ended_ones.size() == most_kept) {
            ended_ones.pop_back();
        }
        ended_ones.splice(ended_ones.begin(), owner.exchanges_, place);
        ended = true;
        response = {};
        target = {};
        passage.reset();
    }

    void forward(const HttpRequest& request);
    /// Shows the fixture a piece of the service's reply, if it wants to see them.
    void show_reader(std::string_view piece, bool is_last);
};

/// Carries a service's reply into an exchange, which it may outlive.
class FixtureInstance::Passage final : public ReplySink {
  public:
    Passage(Exchange& exchange, bool only_reads) : exchange_(&exchange), only_reads_(only_reads) {}

    void begin_stream(const HttpResponse& head) override {
        if (exchange_ != nullptr) {
            exchange_->response = head;
            exchange_->chunk({});
        }
    }

    void stream(std::string_view bytes) override {
        if (exchange_ == nullptr) {
            return;
        }
        if (exchange_->response.body.size() + bytes.size() > max_body_bytes) {
            throw failure("fixture_failed", "the service " + exchange_->owner.plan_.name +
                                                " gave a reply of more than 32 MiB, too much for a fault to hold back");
        }
        exchange_->show_reader(bytes, false);
        exchange_->chunk(bytes);
    }

    void end_stream() override {
        if (auto* exchange = release()) {
            exchange->show_reader({}, true);
            exchange->end({});
        }
    }

    void drop() override {
        if (auto* exchange = release()) {
            exchange->break_off();
        }
    }

    [[nodiscard]] bool gone() const override {
        return exchange_ == nullptr || (client() != nullptr && client()->gone());
    }
    [[nodiscard]] bool lost() const override {
        return exchange_ == nullptr || (client() != nullptr && client()->lost());
    }
    [[nodiscard]] bool behind() const override { return client() != nullptr && client()->behind(); }

    [[nodiscard]] bool only_reads() const { return only_reads_; }
    Exchange* release() { return std::exchange(exchange_, nullptr); }

  private:
    [[nodiscard]] const Responder* client() const {
        return exchange_ != nullptr ? exchange_->target.client.get() : nullptr;
    }

    Exchange* exchange_;
    bool only_reads_;
};

void FixtureInstance::Exchange::forward(const HttpRequest& request) {
    if (owner.service_.channel == nullptr) {
        throw misbehaved(owner.plugin(), "forwarded a request, but has no box to forward it to");
    }
    number = ++owner.forwarded_;
    if (owner.reader_ != nullptr) {
        owner.call(owner.reader_->begin, owner.instance_, number, RequestView(request).table());
    }
    passage = std::make_shared<Passage>(*this, !may_change_state(request.method));
    forward_http(owner.service_, request, passage);
    if (target.client) {
        target.client->on_progress = passage->on_progress;
    }
}

void FixtureInstance::Exchange::show_reader(std::string_view piece, bool is_last) {
    if (owner.reader_ == nullptr) {
        return;
    }
    auto found = read_answer(
        "reading of a reply", owner.plugin(),
        owner.call(owner.reader_->read, owner.instance_, number, response.status, bytes(piece), is_last ? 1 : 0));
    if (auto* effect = found.as_object().if_contains("effect")) {
        target.on_effect(std::move(*effect));
    }
}

template <typename Function, typename... Arguments>
std::string FixtureInstance::call(Function function, Arguments... arguments) {
    try {
        return ask_plugin(plugin(), function, arguments...);
    } catch (const std::exception& error) {
        const auto file = to_utf8(library_of(plugin()).path.native());
        const bool is_named = std::string_view(error.what()).find(file) != std::string_view::npos;
        throw failure("fixture_failed",
                      "the fixture " + plan_.name + (is_named ? ": " : " (" + file + ") failed: ") + error.what());
    }
}

FixtureInstance::FixtureInstance(const FixturePlan& plan, Loop& loop, PutFile put_file, Upstream service)
    : plan_(plan), loop_(loop), put_file_(std::move(put_file)),
      service_(service), services_{
                             sizeof(crashlab_trial), this,
                             [](void* context, crashlab_bytes path, crashlab_bytes content) {
                                 auto& self = *static_cast<FixtureInstance*>(context);
                                 self.guard([&] { self.put_file_(view(path), view(content)); });
                             },
                             [](void* context, std::uint32_t milliseconds, void (*callback)(void*), void* argument) {
                                 auto& self = *static_cast<FixtureInstance*>(context);
                                 self.loop_.after(std::chrono::milliseconds(milliseconds), [&self, callback, argument] {
                                     if (self.open_) {
                                         tell_plugin(self.plugin(), [&] { callback(argument); });
                                     }
                                 });
                             }},
      reader_(find_reply_reader(*plan.plugin.entry)) {
    call(plan.plugin->open, bytes(plan.config), &services_, &instance_);
    open_ = true;
}

FixtureInstance::~FixtureInstance() {
    if (open_) {
        // The box may be gone, so whatever the fixture still says goes nowhere.
        put_file_ = [](auto /*path*/, auto /*content*/) {};
        disown_exchanges();
        try {
            call(plan_.plugin->close, instance_);
        } catch (const std::exception& error) {
            log_line(CRASHLAB_LOG_DEBUG, error.what());
        }
    }
}

void FixtureInstance::disown_exchanges() {
    for (auto& exchange : exchanges_) {
        exchange.target = {.on_effect = [](const json::value& /*data*/) {}, .is_agents = exchange.target.is_agents};
        exchange.streaming = false;
        if (exchange.passage) {
            exchange.passage->release();
        }
    }
}

void FixtureInstance::abandon_forwarded(bool only_reads) {
    for (auto next = exchanges_.begin(); next != exchanges_.end();) {
        const auto& exchange = *next++;
        const auto passage = exchange.passage;
        if (passage && exchange.target.is_agents && (!only_reads || passage->only_reads())) {
            passage->drop();
            passage->on_progress();
        }
    }
}

json::object FixtureInstance::close() {
    open_ = false;
    disown_exchanges();
    return std::move(read_answer("final state", plugin(), call(plan_.plugin->close, instance_)).as_object());
}

json::object FixtureInstance::name_point(const HttpRequest& request) {
    return std::move(
        read_answer("point", plugin(), call(plan_.plugin->name_point, instance_, RequestView(request).table()))
            .as_object());
}

void FixtureInstance::handle(const HttpRequest& request, ReplyTarget target, std::string_view own_fault) {
    call(plan_.plugin->handle, instance_, RequestView(request, own_fault).table(), open_exchange(std::move(target)));
}

void FixtureInstance::refuse(const HttpRequest& request, int status, ReplyTarget target, std::string_view own_fault) {
    call(plan_.plugin->refuse, instance_, RequestView(request, own_fault).table(), status,
         open_exchange(std::move(target)));
}

void FixtureInstance::guard(const std::function<void()>& work) noexcept {
    try {
        work();
    } catch (...) {
        ++unfinished_; // Keeps the trial from finishing before it is thrown.
        loop_.post([error = std::current_exception()] { std::rethrow_exception(error); });
    }
}

const crashlab_reply* FixtureInstance::open_exchange(ReplyTarget target) {
    unfinished_ += target.is_agents ? 1 : 0;
    exchanges_.push_front({*this, std::move(target)});
    auto& opened = exchanges_.front();
    opened.place = exchanges_.begin();
    opened.table = {
        sizeof(crashlab_reply),
        &opened,
        [](void* self, crashlab_bytes data) {
            Exchange::run(self, [&](Exchange& exchange) {
                exchange.target.on_effect(read_answer("effect", exchange.owner.plugin(), view(data)));
            });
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
            const auto& client = exchange.target.client;
            return (exchange.owner.cancelled_ && exchange.target.is_agents) || (client && client->gone()) ? 1 : 0;
        },
        [](void* self, const crashlab_request* request) {
            Exchange::run(self, [&](Exchange& exchange) { exchange.forward(copy_request(*request)); });
        }};
    return &opened.table;
}

} // namespace crashlab
