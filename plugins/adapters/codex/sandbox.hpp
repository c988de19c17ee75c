#pragma once

#include <crashlab/sandbox.hpp>

namespace crashlab {

/// `codex sandbox`, as a sandbox under test.
struct CodexSandbox {
    // The npm package's `codex` is a Node script that only starts this.
    static constexpr const char* description = R"({
        "program": "codex", "install": "npm install -g @openai/codex", "license": "Apache-2.0",
        "native": ["../../codex-linux-*/vendor/*/bin/codex", "../node_modules/@openai/codex-linux-*/vendor/*/bin/codex"]
    })";

    static json::object check(const json::object& request);
    static json::object wrap(const json::object& request);
};

} // namespace crashlab
