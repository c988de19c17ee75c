#pragma once

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <crashlab/descriptor.hpp>

namespace crashlab::box {

/// The agent's uid and gid.
inline constexpr unsigned agent_id = 65532;

inline void take_agent_ids() {
    checked(::setresgid(agent_id, agent_id, agent_id), "set the group");
    checked(::setresuid(agent_id, agent_id, agent_id), "set the user");
}

/// For a process that has entered a box's user namespace: takes the agent's ids and gives up every capability for good.
inline void become_agent() {
    for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) {
        ++capability;
    }
    checked(errno == EINVAL ? 0 : -1, "empty the capability bounding set");
    take_agent_ids();
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    checked(::syscall(SYS_capset, &header, none.data()), "drop capabilities");
    checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
}

} // namespace crashlab::box
