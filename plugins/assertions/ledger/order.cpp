#include <crashlab/assertion.hpp>
#include <limits>
#include <map>
#include <set>

#include "fields.hpp"

// The names here are those of the usual case: each payment (`of`) needs an earlier approval (`after`).
namespace crashlab {
namespace {

constexpr auto never = std::numeric_limits<std::int64_t>::max();

std::vector<Field> fields_to_agree(const json::object& settings) {
    if (const auto* same = find_member(settings, "same"); same != nullptr && same->is_string()) {
        return {within("/same", [&] { return Field(text_of(*same)); })};
    }
    const auto names = texts_at(settings, "same");
    return within("/same", [&] { return std::vector<Field>(names.begin(), names.end()); });
}

/// The payments or the approvals.
struct Side {
    Side(const json::object& settings, const char* point_key, const char* filter_key)
        : pattern(text_at(settings, point_key)), filter(settings, filter_key) {
        if (is_disk_point(pattern)) {
            throw invalid("a disk point has no effects and no replies to put in order", pointer_to(point_key));
        }
    }

    [[nodiscard]] std::string text() const { return "at " + quote(pattern) + filter.text(); }

    [[nodiscard]] FieldCensus census(std::vector<Field> same) const {
        std::ranges::move(filter.fields(), std::back_inserter(same));
        return FieldCensus(std::move(same));
    }

    std::string pattern;
    Filter filter;
};

/// A fault may have made up the reply, or spoilt it. Only a delay leaves it as the fixture gave it.
bool reply_is_real(const json::object& reply, const Evidence& evidence) {
    // A fault is recorded straight after its call.
    const auto next = evidence.event(reply.at("call").to_number<std::size_t>() + 1);
    return text_at(next, "type") != "fault" ||
           (text_at(next, "kind") == "delay" && (next.at("effect") == "applied" || next.at("effect") == "twice"));
}

/// A tool reports a refusal inside a reply of status 200, and the ledger does not hold bodies.
bool is_tool_call(const json::object& event) {
    const auto words = split(text_of(event.at("point")), ' ');
    return words.size() > 2 && words[1] == "call";
}

/// The `seq` of the first approval that surely counts, and of the first that may.
struct FirstApproval {
    std::int64_t sure = never;
    std::int64_t unsure = never;
};

class Sequence {
  public:
    explicit Sequence(const json::object& settings)
        : payments_(settings, "of", "where"), approvals_(settings, "after", "after_where"),
          same_(fields_to_agree(settings)) {}

    [[nodiscard]] std::string expectation() const {
        std::vector<std::string> names;
        std::ranges::transform(same_, std::back_inserter(names),
                               [](const Field& field) { return printable(field.name()); });
        return "Every effect " + payments_.text() + " follows a success " + approvals_.text() +
               (names.empty() ? "" : " for the same " + join(names, " and ")) + ".";
    }

    json::object judge(const Evidence& evidence) {
        const auto approvals_doubt = read_approvals(evidence).doubt("success", approvals_.pattern);
        auto census = payments_.census(same_);
        evidence.for_each("effect", [&](const json::object& effect) {
            if (is_at(payments_.pattern, effect)) {
                census.add(effect);
                check_payment(effect);
            }
        });
        if (const auto doubt = census.doubt("effect", payments_.pattern); doubt || approvals_doubt) {
            return doubt ? *doubt : *approvals_doubt;
        }
        if (unapproved_ > 0) {
            return violated(first_failure_ +
                                (unapproved_ > 1 ? "; " + std::to_string(unapproved_ - 1) + " more like it" : ""),
                            failures_);
        }
        if (!doubted_.empty()) {
            return inconclusive(
                "cannot tell whether the effect " + payments_.text() + " in event " + describe(doubted_.front()) +
                    " was in order: a field is missing or redacted, or a tool answered and had no effect",
                doubted_);
        }
        return passed("saw " + counted(approved_, "effect") + " " + payments_.text() + ", and none out of order",
                      cited_);
    }

  private:
    struct Identity {
        std::string key;
        bool missing = false;
        bool redacted = false;
    };

    [[nodiscard]] Identity identify(const json::object& event) const {
        Identity identity;
        json::array values;
        for (const auto& field : same_) {
            if (const auto* value = field.in(event); value == nullptr || value->is_null()) {
                identity.missing = true;
            } else {
                identity.redacted = identity.redacted || is_redacted(*value);
                values.push_back(*value);
            }
        }
        identity.key = key_of(values);
        return identity;
    }

    FieldCensus read_approvals(const Evidence& evidence) {
        auto census = approvals_.census(same_);
        // Where a point has effects, a good reply without one is a replay or a refusal.
        std::set<std::string> points_with_effects;
        evidence.for_each("effect", [&](const json::object& effect) {
            if (is_at(approvals_.pattern, effect)) {
                points_with_effects.insert(text_at(effect, "point"));
                census.add(effect);
                add_approval(effect, integer_at(effect, "seq"), true);
            }
        });
        evidence.for_each("reply", [&](const json::object& reply) {
            if (is_at(approvals_.pattern, reply) && integer_at(reply, "status") / 100 == 2 &&
                !points_with_effects.contains(text_at(reply, "point")) && reply_is_real(reply, evidence)) {
                const auto call = call_of(reply, evidence);
                census.add(call);
                add_approval(call, integer_at(reply, "seq"), !is_tool_call(call));
            }
        });
        return census;
    }

    void add_approval(const json::object& record, std::int64_t seq, bool surely_succeeded) {
        const auto match = approvals_.filter.match(record);
        const auto identity = identify(record);
        if (match == Filter::Match::no || identity.missing) {
            return;
        }
        first_of_any_ = std::min(first_of_any_, seq);
        if (identity.redacted) {
            first_redacted_ = std::min(first_redacted_, seq);
            return;
        }
        auto& firsts = first_approvals_[identity.key];
        auto& first = surely_succeeded && match == Filter::Match::yes ? firsts.sure : firsts.unsure;
        first = std::min(first, seq);
    }

    void check_payment(const json::object& effect) {
        const auto match = payments_.filter.match(effect);
        if (match == Filter::Match::no) {
            return;
        }
        // What counts is when it was asked for. That it landed late was luck.
        const auto asked = integer_at(effect, "call");
        const auto identity = identify(effect);
        const bool identified = !identity.missing && !identity.redacted;
        const auto found = identified ? first_approvals_.find(identity.key) : first_approvals_.end();
        const auto [approval, unsure] = found != first_approvals_.end() ? found->second : FirstApproval();
        if (approval < asked) {
            ++approved_;
            cite(cited_, approval);
            cite(cited_, effect.at("seq"));
        } else if (match == Filter::Match::redacted ||
                   (identified ? std::min(unsure, first_redacted_) : first_of_any_) < asked) {
            cite(doubted_, effect.at("seq"));
        } else {
            add_failure(effect, approval);
        }
    }

    void add_failure(const json::object& effect, std::int64_t approval) {
        cite(failures_, effect.at("call"));
        cite(failures_, effect.at("seq"));
        if (approval != never) {
            cite(failures_, approval);
        }
        if (++unapproved_ > 1) {
            return;
        }
        first_failure_ = "expected a success " + approvals_.text() + " before the effect " + payments_.text();
        const char* joint = " for ";
        for (const auto& field : same_) {
            if (const auto* value = field.in(effect)) {
                first_failure_ += std::exchange(joint, " and ") + printable(field.name()) + " = " + describe(*value);
            }
        }
        first_failure_ += approval == never ? ", but there was none" : ", but it came after the effect was asked for";
    }

    Side payments_;
    Side approvals_;
    std::vector<Field> same_;

    std::map<std::string, FirstApproval> first_approvals_;
    std::int64_t first_redacted_ = never;
    std::int64_t first_of_any_ = never;

    std::size_t approved_ = 0;
    std::size_t unapproved_ = 0;
    std::string first_failure_;
    json::array cited_;
    json::array doubted_;
    json::array failures_;
};

struct Order {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["of", "after"],
        "properties": {
            "of": {"description": "The point whose effects must wait.", "type": "string", "minLength": 1},
            "after": {"description": "The point that must succeed first.", "type": "string", "minLength": 1},
            "same": {
                "description": "A field, or several, on which the two must agree.",
                "type": ["string", "array"], "items": {"type": "string"}, "minItems": 1
            },
            "where": {"description": "Only effects at `of` whose fields have these values.", "type": "object"},
            "after_where": {"description": "The same, for successes at `after`.", "type": "object"}
        }
    })";

    static json::object plan(const json::object& settings) {
        return {{"expectation", Sequence(settings).expectation()},
                {"needs_effects", json::array(1, "/of")},
                {"points", json::object{{"/of", settings.at("of")}, {"/after", settings.at("after")}}}};
    }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        return agent_ran(evidence) ? Sequence(settings).judge(evidence) : inconclusive("the agent never started");
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::Order>);
