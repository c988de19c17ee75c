#pragma once

#include <string>
#include <string_view>

namespace crashlab {

/// True if the RE2 pattern matches anywhere in the text. Refuses a malformed pattern. Compiles each only once.
bool regex_search(const std::string& pattern, std::string_view text);

} // namespace crashlab
