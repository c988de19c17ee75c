#pragma once

#include <crashlab/json.hpp>

namespace crashlab::python_tools {

/// Makes a launch `unsupported` without Python 3.11. The program's real name shows its version at no cost.
inline json::object needing_python(json::object launch) {
    constexpr int least_minor = 11;
    auto& too_old = launch["too_old"].emplace_array();
    too_old.emplace_back("python2.7");
    for (int minor = 0; minor < least_minor; ++minor) {
        too_old.emplace_back("python3." + std::to_string(minor));
    }
    launch["missing"] = "install Python 3.11 or later, as the `python3` in /usr/local/bin or /usr/bin";
    return launch;
}

} // namespace crashlab::python_tools
