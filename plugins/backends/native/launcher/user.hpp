#pragma once

namespace crashlab::native {

/// True if this process may mount in the namespace that it is in.
bool may_mount();

void drop_groups(bool wanted);

/// For a new mount namespace: makes every mount of the host's read-only.
void close_host_to_writes();

/// Enters new user and mount namespaces, in which every mount of the host's is read-only.
void enter_user_namespace(bool clear_groups);

/// From here on, files are made and looked up as the agent. A new tmpfs takes no owner that is not mapped.
void use_files_as_agent();

} // namespace crashlab::native
