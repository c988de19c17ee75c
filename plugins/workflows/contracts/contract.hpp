#pragma once

#include <crashlab/command.hpp>

namespace crashlab::contracts {

struct Contract {
    std::string file;
    std::string sha256;
    /// The file's name stands in for an id that cannot be read.
    std::string id;
    /// As written, but with a list wherever one is allowed, and with pids and modes as text.
    json::object document;
    /// What is wrong with it, with lines. If anything is, `document` may have any shape.
    std::string malformed;
    /// What it uses that the lab does not have.
    std::string lab_lacks;

    /// A top-level text, or empty.
    [[nodiscard]] std::string label(std::string_view key) const;
    [[nodiscard]] bool has_assertions() const;
    /// `default` if it tests what a sandbox does unasked, or else `configured`.
    [[nodiscard]] const char* basis() const;
};

/// Each operand is a file, a directory, `builtin:contracts` or `builtin:contracts/CATEGORY`.
std::vector<Contract> load_contracts(const std::vector<std::string>& operands, const std::string& builtins,
                                     const Desk& desk);

/// 0 if there is no such signal.
int signal_number(std::string_view name);

/// The evidence that `absent_line` finds in `texts`, which holds files by path.
std::vector<std::string> find_lines(const json::array& searches, const json::object& texts);

} // namespace crashlab::contracts
