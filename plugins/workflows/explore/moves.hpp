#pragma once

#include <crashlab/json.hpp>
#include <optional>
#include <set>

namespace crashlab::explore {

/// A point that a trial reached.
struct Call {
    std::string point;
    /// A read that changed nothing, so that it cannot matter whether or when it is handled.
    bool read_only = false;
    bool faulted = false;
    /// A handshake or the like, which is broken only on request.
    bool aside = false;
    /// The fixture's own kinds that can apply to it, if the fixture says.
    std::optional<std::vector<std::string>> own_kinds;
};

std::vector<Call> calls_of(const json::object& digest);

/// The indexes of the calls worth breaking, from `first` on: requests, then disk calls. Of a run of writes to
/// one file, only the first and the last.
std::vector<std::size_t> targets_in(const std::vector<Call>& calls, std::size_t first);

/// The ways in which the search breaks a call.
class Moves {
  public:
    /// `chosen` is what the user asked for, if anything. `own_kinds` maps each fixture's own kinds to their points.
    Moves(const std::vector<std::string>& chosen, json::object own_kinds);

    /// Faults with no `at` or `nth` yet, the likeliest first.
    [[nodiscard]] std::vector<json::object> at(const Call& call) const;
    /// False if the fault's `nth` does not count the call, as it is of an own kind that cannot apply there.
    [[nodiscard]] bool counts(const json::object& fault, const Call& call) const;
    [[nodiscard]] bool includes(std::string_view kind) const { return kinds_.contains(kind); }
    [[nodiscard]] std::vector<std::string> left_out() const;

  private:
    std::vector<std::string> known_;
    std::set<std::string, std::less<>> kinds_;
    json::object own_kinds_;
};

/// Such as "503, applied".
std::string describe_move(const json::object& fault);
std::string describe_moves(const json::array& faults);

} // namespace crashlab::explore
