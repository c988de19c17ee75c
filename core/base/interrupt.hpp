#pragma once

namespace crashlab {

/// From now on SIGINT, SIGTERM and SIGHUP ask trials to stop in good order. A second signal ends the lab.
void catch_interrupts();
bool interrupted();
/// Becomes readable, for good, once interrupted.
int interrupt_descriptor();

} // namespace crashlab
