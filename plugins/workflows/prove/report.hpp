#pragma once

#include <optional>

#include "proof.hpp"

namespace crashlab::prove {

struct Findings {
    Proof proof;
    /// Set when a fix is to be verified.
    std::optional<Proof> before;
    /// What a replay found changed. With any, nothing is settled.
    std::vector<std::string> mismatches;
    std::vector<std::string> notes;
    bool replayed = false;
    std::string directory;
};

/// Gives the command's result: its document, text, verdict and cases.
json::object report(const Findings& findings);

} // namespace crashlab::prove
