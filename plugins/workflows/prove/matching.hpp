#pragma once

#include <string>
#include <string_view>
#include <vector>

// RE2 patterns over bytes, each compiled once. `^` and `$` match at the ends of lines only after `(?m)`.
namespace crashlab::prove {

/// The whole match and then each group, pointing into the text.
using Match = std::vector<std::string_view>;

bool matches(std::string_view text, const std::string& pattern);
std::vector<Match> all_matches(std::string_view text, const std::string& pattern);
/// The first group that is not empty, of the first match.
std::string first_match(std::string_view text, const std::string& pattern);
std::string replace_all(std::string text, const std::string& pattern, const std::string& rewrite);
/// Makes text stand for itself in a pattern.
std::string literally(std::string_view text);

} // namespace crashlab::prove
