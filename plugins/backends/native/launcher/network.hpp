#pragma once

namespace crashlab::native {

/// Enters new network, IPC and UTS namespaces, with loopback up and the box's own host name.
void enter_network_namespace();

} // namespace crashlab::native
