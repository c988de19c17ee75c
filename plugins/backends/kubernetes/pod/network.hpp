#pragma once

#include <crashlab/descriptor.hpp>

namespace crashlab::kubernetes {

/// Waits for the lab, greets it, and lets nobody in afterwards.
Descriptor accept_channel();

/// Listens for other probes, and tries to reach those that the lab names, until the channel closes.
void serve_as_probe();

} // namespace crashlab::kubernetes
