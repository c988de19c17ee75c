#pragma once

namespace crashlab::native {

/// Fills the working directory, the future root, with the host's programs and libraries, /etc and /dev.
void show_system();

} // namespace crashlab::native
