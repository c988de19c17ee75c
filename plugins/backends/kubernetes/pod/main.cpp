// Our program in a pod. `settle` ends the init container's work, `serve` joins the lab's channel to the supervisor and
// becomes it, and `probe` takes part in the check of NetworkPolicies. Standard output is the pod's log, and stays
// empty.

#include "network.hpp"
#include "settle.hpp"

#include <sysexits.h>

#include <crashlab/box_layout.hpp>
#include <cstdio>

namespace crashlab::kubernetes {
namespace {

[[noreturn]] void become_supervisor() {
    const auto channel = accept_channel();
    checked(::dup2(channel.get(), STDIN_FILENO), "dup2");
    checked(::dup2(channel.get(), STDOUT_FILENO), "dup2");
    ::execl(box::supervisor_in_image, box::supervisor_in_image, box::in_container, nullptr);
    throw std::system_error(errno, std::generic_category(), "start the supervisor");
}

void run(std::string_view role) {
    if (role == "settle") {
        settle();
    } else if (role == "serve") {
        become_supervisor();
    } else if (role == "probe") {
        serve_as_probe();
    } else {
        throw std::invalid_argument("only the kubernetes backend runs this program");
    }
}

} // namespace
} // namespace crashlab::kubernetes

int main(int count, char** arguments) {
    try {
        crashlab::kubernetes::run(count == 2 ? arguments[1] : "");
        return 0;
    } catch (const std::exception& error) {
        ::dprintf(STDERR_FILENO, "crashlab-pod: %s\n", error.what());
        return EX_SOFTWARE;
    }
}
