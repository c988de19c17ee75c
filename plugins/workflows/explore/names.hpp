#pragma once

#include "moves.hpp"

namespace crashlab::explore {

/// Learns which points are named anew in each run, as temporary files are, so that a fault can still find them.
class Names {
  public:
    /// The point itself, or a pattern that leaves out the part that changes.
    [[nodiscard]] std::string pattern_for(const std::string& point) const;

    /// A fault at `point`, which is among `before`, never fired in the run that made `now`.
    void learn(const std::string& point, const std::vector<Call>& before, const std::vector<Call>& now);

  private:
    /// The widest last.
    std::vector<std::string> patterns_;
    /// Seen in two runs under the same name.
    std::set<std::string> lasting_;
};

} // namespace crashlab::explore
