#pragma once

namespace crashlab::native {

/// Mounts the PID namespace's own /proc beneath the working directory. The host's must still be mounted.
void mount_proc();

/// Opens low ports and, unless `nested`, turns user namespaces off and covers what reaches past the box.
void configure_proc(bool nested);

} // namespace crashlab::native
