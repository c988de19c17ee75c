#pragma once

#include <crashlab/abi/base.h>

#include <crashlab/json.hpp>
#include <stdexcept>
#include <string>
#include <utility>

namespace crashlab {

/// The exception that keeps its meaning across the ABI. Any other becomes a failure of the callee.
struct Problem : std::runtime_error {
    Problem(crashlab_status kind, std::string reason_code, const std::string& message)
        : std::runtime_error(message), status(kind), code(std::move(reason_code)) {}

    crashlab_status status;
    std::string code;
    /// A JSON Pointer to the setting at fault, from which the host finds the line.
    std::string pointer;
    /// When set, the fields that the command's JSON error carries in place of `code`.
    json::object details;
};

inline Problem invalid(const std::string& message, std::string pointer = {}) {
    Problem problem(CRASHLAB_INVALID, "invalid_scenario", message);
    problem.pointer = std::move(pointer);
    return problem;
}

inline Problem unsupported(std::string code, const std::string& cause_and_remedy) {
    return {CRASHLAB_UNSUPPORTED, std::move(code), cause_and_remedy};
}

inline Problem failure(std::string code, const std::string& message) {
    return {CRASHLAB_FAILED, std::move(code), message};
}

/// Runs `work`, placing any problem that it throws beneath the setting at `pointer`.
template <typename Work>
decltype(auto) within(const std::string& pointer, Work&& work) {
    try {
        return work();
    } catch (Problem& problem) {
        problem.pointer.insert(0, pointer);
        throw;
    }
}

/// One step of a JSON Pointer.
inline std::string pointer_to(std::string_view key) {
    std::string step = "/";
    for (const char letter : key) {
        step += letter == '~' ? "~0" : letter == '/' ? "~1" : std::string(1, letter);
    }
    return step;
}

inline std::string pointer_to(std::size_t index) {
    return "/" + std::to_string(index);
}

} // namespace crashlab
