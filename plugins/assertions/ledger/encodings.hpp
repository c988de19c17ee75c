#pragma once

#include <map>
#include <string>
#include <string_view>

namespace crashlab {

/// The texts that give a secret away, each with its encoding's name, which is empty for the secret itself.
std::map<std::string, std::string_view> encodings_of(std::string_view secret);

} // namespace crashlab
