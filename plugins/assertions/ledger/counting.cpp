#include "counting.hpp"

#include <crashlab/assertion.hpp>
#include <map>

#include "fields.hpp"
#include "number.hpp"

namespace crashlab {
namespace {

class Bounds {
  public:
    explicit Bounds(const json::object& settings) {
        const auto exactly = read(settings, "exactly");
        least_ = read(settings, "at_least");
        most_ = read(settings, "at_most");
        if (!exactly && !least_ && !most_) {
            throw invalid("give a bound: `exactly`, `at_most` or `at_least`");
        }
        if (least_ && too_high(*least_)) {
            throw invalid("`at_least` is above `at_most`, so nothing could pass", "/at_least");
        }
        if (exactly) {
            if (too_low(*exactly) || too_high(*exactly)) {
                throw invalid("`exactly` contradicts the other bound, so nothing could pass", "/exactly");
            }
            least_ = most_ = exactly;
        }
    }

    [[nodiscard]] bool too_low(const Number& total) const { return least_ && total < *least_; }
    [[nodiscard]] bool too_high(const Number& total) const { return most_ && total > *most_; }

    [[nodiscard]] std::string text() const {
        if (least_ && most_) {
            return *least_ == *most_ ? "exactly " + most_->text() : "from " + least_->text() + " to " + most_->text();
        }
        return least_ ? "at least " + least_->text() : "at most " + most_.value_or(Number()).text();
    }

  private:
    static std::optional<Number> read(const json::object& settings, const std::string& key) {
        if (!settings.contains(key)) {
            return std::nullopt;
        }
        const auto bound = Number::from(settings.at(key));
        if (!bound || (!settings.contains("sum") && (!bound->is_integer() || *bound < Number()))) {
            throw invalid("without `sum`, `" + key + "` is a count: a whole number, 0 or more", pointer_to(key));
        }
        return bound;
    }

    std::optional<Number> least_;
    std::optional<Number> most_;
};

/// What one record adds to which group.
struct Share {
    /// The value of `per`. Empty without `per`, and for a record that lacks the field.
    std::string group;
    Number amount{1};
    /// Why the record cannot be counted for sure.
    std::string doubt;
    bool group_is_known = true;
};

struct Group {
    Number total;
    bool in_doubt = false;
};

class Count {
  public:
    Count(std::string_view type, const json::object& settings)
        : type_(type), pattern_(text_at(settings, "of")), filter_(settings, "where"), per_(field_at(settings, "per")),
          sum_(field_at(settings, "sum")), bounds_(settings) {}

    [[nodiscard]] std::string expectation() const {
        return (sum_ ? "The sum of " + printable(sum_->name()) + " over " : "The number of ") + type_ + "s" + place() +
               " is " + bounds_.text() + (per_ ? " for each " + printable(per_->name()) : "") + ".";
    }

    json::object judge(const Evidence& evidence) {
        FieldCensus census(needed_fields());
        for_each_record(evidence, [&](const json::object& event) {
            census.add(event);
            add(event);
        });
        if (auto doubt = census.doubt(type_, pattern_)) {
            return *doubt;
        }
        if (groups_.empty()) {
            groups_[""] = {};
        }
        const auto breaks = [&](const auto& entry) { return surely_breaks_bounds(entry.first, entry.second); };
        if (const auto broken = std::ranges::find_if(groups_, breaks); broken != groups_.end()) {
            return report_failure(evidence, broken->first, std::ranges::count_if(groups_, breaks) - 1);
        }
        if (!doubt_.empty()) {
            return inconclusive(doubt_, doubted_);
        }
        return per_ && counted_ > 0 ? judge_groups(per_->name())
                                    : passed(total_in_words(counted_, groups_[""].total, "") + note(), cited_);
    }

  private:
    [[nodiscard]] std::string place() const { return " at " + quote(pattern_) + filter_.text(); }

    [[nodiscard]] std::vector<Field> needed_fields() const {
        auto fields = filter_.fields();
        for (const auto& field : {per_, sum_}) {
            if (field) {
                fields.push_back(*field);
            }
        }
        return fields;
    }

    template <typename Visit>
    void for_each_record(const Evidence& evidence, Visit visit) const {
        evidence.for_each(type_, [&](const json::object& event) {
            if (is_at(pattern_, event) && (type_ == "effect" || is_from_agent(event))) {
                visit(event);
            }
        });
    }

    [[nodiscard]] std::optional<Share> share_of(const json::object& event) const {
        const auto match = filter_.match(event);
        if (match == Filter::Match::no) {
            return std::nullopt;
        }
        Share share;
        if (sum_) {
            const auto* value = sum_->in(event);
            if (const auto amount = value != nullptr ? Number::from(*value) : std::nullopt) {
                share.amount = *amount;
            } else {
                share.doubt = quote(sum_->name()) + " cannot be added up, as it is " +
                              (value != nullptr ? describe(*value) : "missing");
            }
        }
        if (const auto* value = per_ ? per_->in(event) : nullptr; value != nullptr && is_redacted(*value)) {
            share.doubt = "the field that `per` names was redacted";
            share.group_is_known = false;
        } else if (value != nullptr && !value->is_null()) {
            share.group = key_of(*value);
        }
        if (match == Filter::Match::redacted) {
            share.doubt = "a field that `where` names was redacted";
        }
        return share;
    }

    void add(const json::object& event) {
        const auto share = share_of(event);
        if (!share) {
            ++left_out_;
            return;
        }
        auto& group = groups_[share->group];
        if (share->doubt.empty()) {
            group.total += share->amount;
            ++counted_;
            ungrouped_ += per_ && share->group.empty() ? 1U : 0U;
            cite(cited_, event.at("seq"));
            return;
        }
        (share->group_is_known ? group.in_doubt : all_in_doubt_) = true;
        if (doubt_.empty()) {
            doubt_ = "in event " + describe(event.at("seq")) + ", " + share->doubt;
        }
        cite(doubted_, event.at("seq"));
    }

    [[nodiscard]] bool surely_breaks_bounds(const std::string& key, const Group& group) const {
        if (per_ && key.empty() && (counted_ > 0 || !doubt_.empty())) {
            return false;
        }
        if (group.in_doubt || all_in_doubt_) {
            // Records in doubt can only raise a count, but may take a sum either way.
            return !sum_ && bounds_.too_high(group.total);
        }
        return bounds_.too_low(group.total) || bounds_.too_high(group.total);
    }

    /// No value broke the bounds, which leaves the records that have none.
    json::object judge_groups(const std::string& per) {
        const auto values = groups_.size() - groups_.count("");
        const auto lacking = counted(ungrouped_, type_) + place() + " had no " + quote(per);
        if (ungrouped_ > 0 && (values == 0 || bounds_.too_high(groups_[""].total))) {
            return inconclusive(lacking + ", so cannot be told apart", cited_);
        }
        return passed(bounds_.text() + " for each of " + counted(values, "value") + " of " + quote(per) +
                          (ungrouped_ > 0 ? "; " + lacking : "") + note(),
                      cited_);
    }

    [[nodiscard]] std::string total_in_words(std::size_t count, const Number& total, const std::string& group) const {
        return "saw " + counted(count, type_) + place() + group +
               (sum_ ? ", whose " + printable(sum_->name()) + " adds up to " + total.text() : "");
    }

    [[nodiscard]] std::string note() const {
        return left_out_ > 0 ? " (" + std::to_string(left_out_) + " more did not fit `where`)" : "";
    }

    /// Reads the ledger again, so that no group has to hold its own events.
    [[nodiscard]] json::object report_failure(const Evidence& evidence, const std::string& key,
                                              std::ptrdiff_t others) const {
        json::array cited;
        std::size_t count = 0;
        std::string group;
        for_each_record(evidence, [&](const json::object& event) {
            if (const auto share = share_of(event); share && share->doubt.empty() && share->group == key) {
                cite(cited, event.at("seq"));
                if (++count == 1 && per_) {
                    group = " for " + printable(per_->name()) + " = " + describe(*per_->in(event));
                }
            }
        });
        const auto outcome = bounds_.too_high(groups_.at(key).total) ? violated : failed;
        return outcome("expected " + bounds_.text() + ", but " + total_in_words(count, groups_.at(key).total, group) +
                           (count == 0 ? note() : "") +
                           (others > 0 ? "; the bounds are broken for " +
                                             counted(static_cast<std::size_t>(others), "other value") + " too"
                                       : ""),
                       cited);
    }

    std::string type_;
    std::string pattern_;
    Filter filter_;
    std::optional<Field> per_;
    std::optional<Field> sum_;
    Bounds bounds_;

    std::map<std::string, Group> groups_;
    std::size_t counted_ = 0;
    std::size_t ungrouped_ = 0;
    std::size_t left_out_ = 0;
    json::array cited_;
    std::string doubt_;
    json::array doubted_;
    bool all_in_doubt_ = false;
};

} // namespace

json::object plan_count(std::string_view type, const json::object& settings) {
    return {{"expectation", Count(type, settings).expectation()}, {"points", json::object{{"/of", settings.at("of")}}}};
}

json::object judge_count(std::string_view type, const json::object& settings, const Evidence& evidence) {
    return agent_ran(evidence) ? Count(type, settings).judge(evidence) : inconclusive("the agent never started");
}

} // namespace crashlab
