#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace crashlab {

inline constexpr std::chrono::seconds time_for_a_check{20};

/// What came of some work in a process of its own.
struct Isolated {
    enum class End { returned, threw, died };

    End end;
    /// What it returned, what it threw, or how it died.
    std::string text;
    /// The start of what it wrote to stdout.
    std::string printed;
};

/// Forks. The child, and whatever it starts in its process group, is killed once the time is up.
Isolated run_isolated(const std::function<std::string()>& work, std::chrono::seconds timeout);

} // namespace crashlab
