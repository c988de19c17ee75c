#pragma once

#include <span>
#include <string>
#include <vector>

// The command line as plain data, and what is made from it.
namespace crashlab {

struct OptionOutline {
    /// `--output`, or for an operand `PATH`.
    std::string name;
    /// Such as `DIR`. A flag has none.
    std::string value;
    std::string help;
    std::vector<std::string> choices;
    bool required = false;

    [[nodiscard]] bool is_operand() const { return !name.starts_with('-'); }
    bool operator==(const OptionOutline&) const = default;
};

/// The program, one of its verbs, or the options that a backend adds.
struct Outline {
    std::string name;
    std::string summary;
    std::string footer;
    std::vector<OptionOutline> options;
    std::vector<Outline> verbs;
};

/// The manual page, in roff.
std::string write_manual(const Outline& program, std::span<const Outline> backends);

/// What the last of `words` may become, one on each line, with any description after a tab.
std::string complete(const Outline& program, std::span<const std::string> words);

} // namespace crashlab
