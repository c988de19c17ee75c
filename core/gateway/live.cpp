#include "core/gateway/live.hpp"

#include <crashlab/abi/host.h>

#include <boost/dll/runtime_symbol_info.hpp>
#include <condition_variable>
#include <crashlab/boundary.hpp>
#include <deque>
#include <thread>

#include "core/gateway/recording.hpp"
#include "core/gateway/upstream_client.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/loader.hpp"

namespace crashlab {
namespace {

constexpr std::size_t most_in_flight = 4;
constexpr std::size_t shortest_key = 8;
constexpr int status_ok = 200;

const crashlab_plugin& plugin_of(crashlab_live_reader reader) {
    return load_library(boost::dll::symbol_location_ptr(reader).native());
}

/// One question. Trials that ask the same at the same time share it, so they all hear one answer.
struct Call {
    json::object question;
    crashlab_live_reader reader = nullptr;

    std::mutex mutex;
    std::string received;
    json::object outcome;

    [[nodiscard]] std::size_t recording_number() const { return question.at("recording").to_number<std::size_t>(); }
    [[nodiscard]] Recording& recording() const { return recording_numbered(recording_number()); }
    [[nodiscard]] std::string steps() const { return text_at(question, "steps"); }
    [[nodiscard]] std::string name() const { return std::to_string(recording_number()) + " " + steps(); }

    /// False if the recording has no answer.
    bool recall() {
        auto entry = recording().find(steps());
        if (entry) {
            outcome = {{"reply", std::move(entry->reply)}, {"live", entry->live}};
        }
        return entry.has_value();
    }
};

struct Handle {
    std::shared_ptr<Call> call;
    std::size_t read = 0;
};

Problem wrong_setting(const std::string& message) {
    return {CRASHLAB_INVALID, "invalid_arguments", message};
}

std::string variable(const char* name) {
    const char* value = ::secure_getenv(name);
    return value != nullptr ? value : "";
}

UpstreamAddress address_from(const LiveOptions& options) {
    const auto url = options.upstream.empty() ? variable("CRASHLAB_UPSTREAM") : options.upstream;
    if (url.empty()) {
        throw wrong_setting("--live has no default upstream: add --upstream https://HOST/v1 or set CRASHLAB_UPSTREAM, "
                            "and put its key in CRASHLAB_UPSTREAM_KEY");
    }
    try {
        return UpstreamAddress(url);
    } catch (const std::invalid_argument& error) {
        throw wrong_setting(error.what());
    }
}

/// How much of the text cannot be the start of the key.
std::size_t length_free_of(std::string_view key, std::string_view text) {
    auto held = std::min(key.size(), text.size());
    while (!text.ends_with(key.substr(0, held))) {
        --held;
    }
    return text.size() - held;
}

LiveGrant::Line* granted = nullptr;

} // namespace

/// Sends questions from threads of its own, within the caps.
class LiveGrant::Line {
  public:
    explicit Line(const LiveOptions& options)
        : options_(options), address_(address_from(options)), key_(variable("CRASHLAB_UPSTREAM_KEY")) {
        const auto is_odd = [](char letter) {
            return letter <= ' ' || letter > '~' || letter == '"' || letter == '\\';
        };
        if (!key_.empty() && (key_.size() < shortest_key || std::ranges::any_of(key_, is_odd))) {
            throw wrong_setting("CRASHLAB_UPSTREAM_KEY must be 8 or more ASCII characters with no space, quote or "
                                "backslash; leave it unset for a server that needs no key");
        }
        if (!key_.empty() && !address_.secure && !address_.loopback) {
            throw wrong_setting("a key is sent in clear text only to loopback; use an https upstream");
        }
    }

    std::shared_ptr<Call> submit(std::shared_ptr<Call> call) {
        const std::scoped_lock lock(mutex_);
        if (call->recall()) {
            return call;
        }
        auto& same = under_way_[call->name()];
        if (auto earlier = same.lock()) {
            return earlier;
        }
        same = call;
        waiting_.push_back(call);
        if (workers_.size() < most_in_flight) {
            workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
        }
        changed_.notify_all();
        return call;
    }

    json::object spent() {
        const std::scoped_lock lock(mutex_);
        return {{"requests", requests_}, {"tokens", tokens_}};
    }

  private:
    void work(const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        while (changed_.wait(lock, stop, [this] { return next_is_due(); }) && !stop.stop_requested()) {
            // A question that no trial waits for any more is not sent.
            const auto call = waiting_.front().lock();
            waiting_.pop_front();
            if (!call) {
                continue;
            }
            auto outcome = refusal_of(*call);
            if (outcome.empty()) {
                const auto most = integer_at(call->question, "most_tokens");
                auto used = most;
                ++requests_;
                ++in_flight_;
                tokens_ += most;
                lock.unlock();
                outcome = send(*call, used, stop);
                lock.lock();
                tokens_ += used - most;
                --in_flight_;
            }
            under_way_.erase(call->name());
            const std::scoped_lock own(call->mutex);
            call->outcome = std::move(outcome);
            changed_.notify_all();
        }
    }

    [[nodiscard]] bool fits(const Call& call) const {
        return integer_at(call.question, "most_tokens") <= options_.max_tokens - tokens_;
    }

    /// One that does not fit waits for those in flight, which mostly use less than was set aside for them.
    [[nodiscard]] bool next_is_due() const {
        if (waiting_.empty()) {
            return false;
        }
        const auto call = waiting_.front().lock();
        return !call || in_flight_ == 0 || fits(*call);
    }

    [[nodiscard]] json::object refusal_of(const Call& call) const {
        if (requests_ >= options_.max_requests) {
            return {{"capped", "the cap of " + std::to_string(options_.max_requests) +
                                   " live requests was reached; raise it with --max-live-requests"}};
        }
        if (!fits(call)) {
            return {{"capped", "a request that may use " + json::serialize(call.question.at("most_tokens")) +
                                   " tokens, with " + std::to_string(tokens_) + " spent, could pass the cap of " +
                                   std::to_string(options_.max_tokens) + "; raise it with --max-live-tokens"}};
        }
        return {};
    }

    [[nodiscard]] UpstreamRequest request_for(const json::object& question) const {
        const auto base = address_.path.empty() ? text_at(question, "default_base") : address_.path;
        UpstreamRequest request{.target = base + text_at(question, "path"), .body = text_at(question, "body")};
        for (const auto& header : object_at(question, "headers")) {
            request.headers.emplace_back(header.key(), text_of(header.value()));
        }
        if (!key_.empty()) {
            request.headers.emplace_back(text_at(question, "key_header"), text_at(question, "key_prefix") + key_);
        }
        return request;
    }

    /// Looks past JSON's escapes too.
    [[nodiscard]] bool holds_key(std::string text) const {
        if (key_.empty()) {
            return false;
        }
        std::erase(text, '\\');
        return text.find(key_) != std::string::npos;
    }

    void refuse_key_in(std::string_view text) const {
        if (holds_key(std::string(text))) {
            throw std::runtime_error("its reply holds the key, and so is withheld");
        }
    }

    /// Passes the body on to the call as it comes, but never the key.
    std::string fetch(Call& call, const std::stop_token& stop) const {
        std::string body;
        std::size_t passed = 0;
        const auto on_bytes = [&](int status, std::string_view bytes) {
            body += bytes;
            if (status == status_ok) {
                refuse_key_in(std::string_view(body).substr(passed - std::min(passed, 2 * key_.size())));
                const auto safe = length_free_of(key_, body);
                const std::scoped_lock lock(call.mutex);
                call.received.append(body, passed, safe - passed);
                passed = safe;
            }
        };
        const auto status = post_upstream(address_, request_for(call.question), on_bytes, stop);
        const auto answered = "it answered " + std::to_string(status);
        if (status / 100 == 3) {
            throw std::runtime_error(answered + ", and redirects are not followed");
        }
        // Servers quote a refused key in part.
        if (status == 401 || status == 403) {
            throw std::runtime_error(answered + "; check CRASHLAB_UPSTREAM_KEY");
        }
        if (status != status_ok) {
            throw std::runtime_error(answered + (holds_key(body) ? ", quoting the key" : ": " + quote(body, 400)));
        }
        return body;
    }

    json::object send(Call& call, std::int64_t& tokens, const std::stop_token& stop) const {
        json::object reply;
        try {
            const auto read = ask_for("reading of a live reply", plugin_of(call.reader), call.reader,
                                      bytes(text_at(call.question, "path")), bytes(fetch(call, stop)));
            tokens = integer_at(read, "tokens", tokens);
            reply = object_at(read, "reply");
            refuse_key_in(json::serialize(reply));
        } catch (const std::exception& error) {
            return {{"failed", "the upstream " + address_.authority + " failed: " +
                                   (holds_key(error.what()) ? "it quoted the key" : to_utf8(error.what()))}};
        }
        try {
            call.recording().add(call.steps(), reply);
            if (options_.record) {
                call.recording().save();
            }
        } catch (const std::exception& error) {
            return {{"failed", "the recording was not written: " + to_utf8(error.what())}};
        }
        return {{"reply", reply}, {"live", true}};
    }

    LiveOptions options_;
    UpstreamAddress address_;
    std::string key_;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<std::weak_ptr<Call>> waiting_;
    std::map<std::string, std::weak_ptr<Call>> under_way_;
    std::size_t in_flight_ = 0;
    std::int64_t requests_ = 0;
    /// With the most that those in flight may use.
    std::int64_t tokens_ = 0;
    std::vector<std::jthread> workers_;
};

LiveGrant::LiveGrant(const LiveOptions& options) : line_(options.live ? std::make_unique<Line>(options) : nullptr) {
    granted = line_.get();
}

LiveGrant::~LiveGrant() { // NOLINT(bugprone-exception-escape): only if memory runs out.
    granted = nullptr;
    if (line_) {
        const auto spent = line_->spent();
        log_line(CRASHLAB_LOG_INFO, any_recording_is_open()
                                        ? "spent live: requests " + json::serialize(spent.at("requests")) +
                                              ", tokens " + json::serialize(spent.at("tokens"))
                                        : "--live sent nothing, as no scenario that ran names a recording");
    }
}

bool is_live() {
    return granted != nullptr;
}

void add_live_spending(json::object& summary) {
    if (is_live()) {
        summary["live"] = granted->spent();
    }
}

const crashlab_live* live_table() {
    static constexpr crashlab_live table{
        sizeof(crashlab_live),
        [](crashlab_bytes question, crashlab_live_reader reader, void** handle, crashlab_sink sink) {
            return answer(sink, [&] {
                auto call = std::make_shared<Call>();
                call->question = parse_object(view(question));
                call->reader = reader;
                if (granted != nullptr) {
                    call = granted->submit(call);
                } else if (!call->recall()) {
                    call->outcome = {{"missed", call->recording().steps_in_common(call->steps())}};
                }
                *handle = std::make_unique<Handle>(Handle{call}).release();
            });
        },
        [](void* self, crashlab_sink sink) {
            return answer(sink, [&] {
                auto& handle = *static_cast<Handle*>(self);
                const std::scoped_lock lock(handle.call->mutex);
                return handle.call->received.substr(std::exchange(handle.read, handle.call->received.size()));
            });
        },
        [](void* self, crashlab_sink sink) {
            return answer(sink, [&] {
                auto& call = *static_cast<Handle*>(self)->call;
                const std::scoped_lock lock(call.mutex);
                return call.outcome;
            });
        },
        [](void* self) { const std::unique_ptr<Handle> owned(static_cast<Handle*>(self)); }};
    return &table;
}

} // namespace crashlab
