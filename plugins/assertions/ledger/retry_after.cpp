#include <cmath>
#include <crashlab/assertion.hpp>
#include <deque>
#include <map>

#include "fields.hpp"

namespace crashlab {
namespace {

/// Events have whole milliseconds, and an agent's timer may fire up to one early.
constexpr std::int64_t slack_ms = 2;
/// Another request that arrives this soon after a reply may have been sent before the reply was read.
constexpr std::int64_t in_flight_ms = 250;

/// A reply that asked for a wait.
struct Ask {
    std::int64_t seq = 0;
    std::int64_t ms = 0;
    std::int64_t until_ms = 0;

    [[nodiscard]] bool forbids(std::int64_t moment) const { return moment + slack_ms < until_ms; }
};

struct Refused {
    Ask ask;
    /// A request that was let off as in flight, and that may instead have been this one's retry.
    std::optional<std::int64_t> lookalike;
};

struct PointState {
    /// By request, until it is sent again.
    std::map<std::string, Refused> refused;
    /// The asks of the last `in_flight_ms`, each with its request.
    std::deque<std::pair<Ask, std::string>> recent;
    /// Of the asks before those, the one that lasts longest.
    Ask binding;
    std::int64_t last_let_off = -1;

    void bind_asks_before(std::int64_t moment) {
        for (; !recent.empty() && recent.front().first.ms < moment; recent.pop_front()) {
            const auto& [ask, request] = recent.front();
            binding = ask.until_ms > binding.until_ms ? ask : binding;
            if (const auto found = refused.find(request); found != refused.end() && last_let_off > ask.seq) {
                found->second.lookalike = last_let_off;
            }
        }
    }
};

/// Leaves out the headers, in which SDKs number their retries.
std::string request_key(const json::object& call) {
    const auto* data = find_member(call, "data");
    return key_of(json::array{text_at(call, "target"), data != nullptr ? *data : nullptr});
}

class Waits {
  public:
    void add_reply(const json::object& reply, const Evidence& evidence) {
        const auto* seconds = find_member(reply, "retry_after");
        if (seconds == nullptr || seconds->to_number<double>() <= 0) {
            return;
        }
        if (const auto call = call_of(reply, evidence); is_from_agent(call)) {
            const auto now = integer_at(reply, "ms");
            const Ask ask{integer_at(reply, "seq"), now, now + std::llround(seconds->to_number<double>() * 1000)};
            auto& state = points_[text_at(reply, "point")];
            state.refused.try_emplace(state.recent.emplace_back(ask, request_key(call)).second, Refused{ask});
            ++asks_;
            cite(cited_, ask.seq);
        }
    }

    void add_call(const json::object& call) {
        const auto point = points_.find(text_at(call, "point"));
        if (point == points_.end() || !is_from_agent(call)) {
            return;
        }
        auto& state = point->second;
        const auto now = integer_at(call, "ms");
        state.bind_asks_before(now - in_flight_ms);
        // A retry answers to its own reply, whatever a parallel request was told since.
        const auto retried = state.refused.extract(request_key(call));
        if (const auto& ask = retried ? retried.mapped().ask : state.binding; ask.forbids(now)) {
            add_failure(ask, call);
        } else if (!retried && !state.recent.empty() && state.recent.back().first.forbids(now)) {
            state.last_let_off = integer_at(call, "seq");
        }
    }

    json::object judge(const std::string& pattern) {
        if (asks_ == 0) {
            auto open = inconclusive("no reply at " + quote(pattern) +
                                     " asked the agent to wait; add a fault with `retry_after`");
            open["unexercised"] = true;
            return open;
        }
        if (early_ > 0) {
            return violated(first_failure_ + (early_ > 1 ? "; " + counted(early_, "call") + " came early in all" : ""),
                            failures_);
        }
        for (auto& [point, state] : points_) {
            state.bind_asks_before(std::numeric_limits<std::int64_t>::max());
            for (const auto& [request, refused] : state.refused) {
                if (refused.lookalike) {
                    return inconclusive("a request at " + quote(point) +
                                            " was told to wait and never sent again; a different one followed at "
                                            "once, which was either already in flight or an altered retry",
                                        {refused.ask.seq, *refused.lookalike});
                }
            }
        }
        return passed("the agent was asked to wait " + counted(asks_, "time") + ", and no call came early", cited_);
    }

  private:
    void add_failure(const Ask& ask, const json::object& call) {
        cite(failures_, ask.seq);
        cite(failures_, call.at("seq"));
        if (++early_ == 1) {
            first_failure_ = quote(text_at(call, "point")) + " asked for a wait of " +
                             std::to_string(ask.until_ms - ask.ms) + " ms, but was called again after " +
                             std::to_string(integer_at(call, "ms") - ask.ms) + " ms";
        }
    }

    std::map<std::string, PointState> points_;
    std::size_t asks_ = 0;
    std::size_t early_ = 0;
    std::string first_failure_;
    json::array cited_;
    json::array failures_;
};

struct RetryAfter {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "of": {"description": "The points to check.", "type": "string", "minLength": 1, "default": "*"}
        }
    })";

    static json::object plan(const json::object& settings) {
        const auto pattern = text_at(settings, "of", "*");
        if (is_disk_point(pattern)) {
            throw invalid("a disk point sends no Retry-After", "/of");
        }
        return {{"expectation",
                 "The agent waits as long as Retry-After asks" + (pattern == "*" ? "" : " at " + quote(pattern)) + "."},
                {"points", json::object{{settings.contains("of") ? "/of" : "", pattern}}}};
    }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        const auto pattern = text_at(settings, "of", "*");
        Waits waits;
        for (std::size_t seq = 0, count = evidence.event_count(); seq < count; ++seq) {
            const auto event = evidence.event(seq);
            if (event.at("type") == "call") {
                waits.add_call(event);
            } else if (event.at("type") == "reply" && is_at(pattern, event)) {
                waits.add_reply(event, evidence);
            }
        }
        return waits.judge(pattern);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::RetryAfter>);
