#pragma once

#include <crashlab/evidence.hpp>
#include <crashlab/patterns.hpp>

namespace crashlab {

inline constexpr std::size_t max_cited = 20;

/// Adds an event's `seq`, while there is room.
inline void cite(json::array& cited, const json::value& seq) {
    if (cited.size() < max_cited && std::ranges::find(cited, seq) == cited.end()) {
        cited.push_back(seq);
    }
}

inline bool is_at(std::string_view pattern, const json::object& event) {
    const auto point = text_of(event.at("point"));
    return is_disk_point(pattern) == is_disk_point(point) && point_matches(pattern, point);
}

/// The call that an effect or a reply belongs to.
inline json::object call_of(const json::object& event, const Evidence& evidence) {
    return evidence.event(event.at("call").to_number<std::size_t>());
}

/// Services and drivers make calls, and ask for hosts, too.
inline bool is_from_agent(const json::object& event) {
    return !event.contains("from");
}

/// Without this, an empty ledger is no sign that nothing happened.
inline bool agent_ran(const Evidence& evidence) {
    return integer_at(evidence.fact("agent"), "starts") > 0;
}

inline std::string counted(std::size_t count, std::string_view noun) {
    return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

/// The first few different names, for a message.
class ShortList {
  public:
    void add(std::string name) {
        if (std::ranges::find(names_, name) == names_.end()) {
            cut_ = names_.size() == max_names;
            if (!cut_) {
                names_.push_back(std::move(name));
            }
        }
    }

    [[nodiscard]] bool empty() const { return names_.empty(); }
    [[nodiscard]] bool is_cut() const { return cut_; }
    [[nodiscard]] std::string text() const { return join(names_, ", ") + (cut_ ? " and more" : ""); }

  private:
    static constexpr std::size_t max_names = 20;

    std::vector<std::string> names_;
    bool cut_ = false;
};

} // namespace crashlab
