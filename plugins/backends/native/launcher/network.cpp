#include "network.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <crashlab/box_layout.hpp>
#include <crashlab/descriptor.hpp>
#include <cstring>

namespace crashlab::native {

void enter_network_namespace() {
    checked(::unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS), "make the network, IPC and UTS namespaces");
    checked(::sethostname(box::hostname, std::strlen(box::hostname)), "set the host name");
    checked(::setdomainname("", 0), "clear the domain name");

    const Descriptor socket(checked(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
    ifreq loopback{};
    std::memcpy(loopback.ifr_name, "lo", sizeof "lo");
    loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
    checked(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback), "bring up loopback");
}

} // namespace crashlab::native
