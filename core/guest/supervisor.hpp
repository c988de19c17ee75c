#pragma once

#include "core/guest/launch.hpp"

namespace crashlab::guest {

/// Serves protocol.hpp until the channel closes, and then exits. Throws if the supervisor itself fails.
[[noreturn]] void supervise(const Launcher& launcher, Descriptor input, Descriptor output, Descriptor template_link);

} // namespace crashlab::guest
