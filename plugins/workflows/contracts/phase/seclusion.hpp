#pragma once

#include <crashlab/json.hpp>

namespace crashlab::phase {

/// Returns as PID 1 of new user, PID and mount namespaces, with the input's `aliases` and `address`.
///
/// The contract's commands have the same uid, but none of the capabilities that this process keeps there. So they can
/// neither trace it nor open its descriptors, and as it is their PID 1, no signal of theirs reaches it.
void seclude(const json::object& input);

} // namespace crashlab::phase
