#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The kernel's small text files.
namespace crashlab::guest {

/// Nothing if the file cannot be read, as when its process has gone.
std::optional<std::string> kernel_text(const std::string& path);
/// The number that some text starts with, after any blanks; else 0.
std::int64_t leading_number(std::string_view text);
/// The number after `label` at the start of a line.
std::optional<std::int64_t> labelled_number(std::string_view text, std::string_view label);
bool kernel_is_at_least(int major, int minor);

} // namespace crashlab::guest
