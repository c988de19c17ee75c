#pragma once

#include <crashlab/descriptor.hpp>

// A warm box is one that a template's fork can enter. For that it lies within the template's user and PID namespaces,
// and the template has every capability in it. Three things keep that from becoming power over the host:
//
//   - The root is built in the template's user namespace, where the template has no capability. The box has a copy,
//     in which the kernel locks each mount, and so keeps it read-only and in place.
//   - PID 1 cannot be traced until it holds nothing of the host's.
//   - The launcher stays outside the template's PID namespace.
namespace crashlab::native {

/// For the launcher, in place of a new user namespace. `process` is the template's PID 1. Gives a link to the template.
Descriptor join_template(pid_t process, bool clear_groups);

/// For the launcher, once it needs nothing more of the host's. Only a mapped user can make a user namespace.
void prepare_to_fork_in_template();

/// For PID 1, once it has left the host's root: closes what is the host's, and maps the agent's id onto itself. Leaves
/// `link` where the supervisor expects it, and gives the new number of `supervisor`.
int settle_in_template(const Descriptor& link, const Descriptor& supervisor);

/// For a template's PID 1, with its /proc beneath the working directory.
void number_processes_as_template();

} // namespace crashlab::native
