#pragma once

#include <crashlab/sandbox.hpp>

namespace crashlab {

/// Takes any policy, and enforces none.
struct ReferenceSandbox {
    static constexpr const char* description = R"({"reference": true})";

    static json::object check(const json::object& /*request*/) { return {}; }

    /// The format's own test contracts look for this variable.
    static json::object shell(const std::string& command) {
        return {{"argv", json::array{"/bin/sh", "-c", command}}, {"env", json::object{{"SC_REF_SANDBOX", "1"}}}};
    }
};

} // namespace crashlab
