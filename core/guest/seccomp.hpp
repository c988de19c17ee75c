#pragma once

namespace crashlab::guest {

/// Sets no_new_privs and puts the denylist on the supervisor, and so on all that it starts. Throws unless it fires.
void install_denylist(bool nested);

/// Gives the listener for these groups of calls, or -1 and errno. Safe in a child that shares its parent's memory.
int install_traps(unsigned groups) noexcept;

} // namespace crashlab::guest
