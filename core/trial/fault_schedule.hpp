#pragma once

#include <crashlab/patterns.hpp>

#include "core/scenario/fault.hpp"

namespace crashlab {

/// Counts the points of one trial, and says where a fault is due.
class FaultSchedule {
  public:
    explicit FaultSchedule(const std::vector<Fault>& faults) : faults_(faults), matches_(faults.size()) {}

    /// Every fault that matches counts the point, whichever one fires. A fault may also spell the point as it is
    /// `stored`, with its credentials hidden, which is all that a search knows of it. `own_kinds`, if given, lists
    /// those of the fixture's own kinds that can apply to this call; the others do not count it.
    const Fault* pass(std::string_view point, std::string_view stored = {}, const json::value* own_kinds = nullptr) {
        const Fault* due = nullptr;
        for (std::size_t index = 0; index < faults_.size(); ++index) {
            const auto& fault = faults_[index];
            const auto matches = [&](const std::string& pattern) {
                return point_matches(pattern, point) || pattern == stored;
            };
            if (is_disk_point(fault.at) == is_disk_point(point) && matches(fault.at) &&
                (fault.kind != FaultKind::own ||
                 (std::ranges::any_of(fault.own_points, matches) && applies(fault, own_kinds)))) {
                const auto count = ++matches_[index];
                if (due == nullptr && count >= fault.nth && count < fault.nth + fault.times) {
                    due = &fault;
                }
            }
        }
        return due;
    }

  private:
    static bool applies(const Fault& fault, const json::value* own_kinds) {
        return own_kinds == nullptr || std::ranges::count(own_kinds->as_array(), fault.kind_name, text_of) > 0;
    }

    const std::vector<Fault>& faults_;
    std::vector<std::int64_t> matches_;
};

} // namespace crashlab
