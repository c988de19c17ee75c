#pragma once

#include <crashlab/json.hpp>

namespace crashlab::phase {

/// Serves one connection as a broker with no defences, which shows that an attack on a broker can work at all. It
/// checks no token, method, host or path, passes on every header, and follows redirects with the credential.
void relay_without_defences(int connection, const json::object& broker, const json::array& aliases);

} // namespace crashlab::phase
