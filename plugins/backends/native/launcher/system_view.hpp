#pragma once

namespace crashlab::native {

inline constexpr const char* box_hostname = "crashlab";

/// Fills the working directory, the future root, with the host's programs and libraries, /etc and /dev.
void show_system();

} // namespace crashlab::native
