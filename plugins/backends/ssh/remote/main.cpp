// crashlab-remote MARK CACHE is the far end of a connection, on its stdin and stdout. The native backend's plugin is
// linked into it, and it is that plugin's host. When the connection ends, it removes its boxes and exits.
#include "multiplexer.hpp"
#include "server.hpp"

#include <sched.h>
#include <sys/prctl.h>

#include <crashlab/abi/plugin.h>

#include <crashlab/boundary.hpp>
#include <cstdio>

extern "C" const crashlab_plugin crashlab_plugin_entry;

namespace crashlab::ssh {
namespace {

int usable_cores() {
    cpu_set_t cores;
    checked(::sched_getaffinity(0, sizeof cores, &cores), "count the cores");
    return CPU_COUNT(&cores);
}

void run(const std::string& mark, const fs::path& cache) {
    // Its file is named by its hash, which would tell someone who lists the processes nothing.
    ::prctl(PR_SET_NAME, "crashlab-remote", 0, 0, 0);
    prepare_to_carry_streams();
    // The cache's own directory is private. What is in it is open, since root's box is another user.
    ::umask(S_IWGRP | S_IWOTH);
    static constexpr crashlab_host host{sizeof host, [](std::int32_t /*level*/, crashlab_bytes /*text*/) {}};
    crashlab_plugin_entry.attach(&host);
    const auto& native = *static_cast<const crashlab_backend*>(crashlab_plugin_entry.find(CRASHLAB_BACKEND));
    ask(native.connect, bytes("{}"));
    {
        Server server(native, cache);
        write_all(STDOUT_FILENO, mark + " ready " + std::to_string(usable_cores()) + "\n", "the greeting");
        Multiplexer(Descriptor(STDIN_FILENO), Descriptor(STDOUT_FILENO), [&](std::string_view label) {
            return server.accept(label);
        }).run();
    }
    ask(native.disconnect);
}

} // namespace
} // namespace crashlab::ssh

int main(int count, char** words) {
    try {
        const std::vector<std::string> arguments(words, words + count);
        if (arguments.size() != 3) {
            throw std::invalid_argument("this program is started by `crashlab --backend ssh`");
        }
        crashlab::ssh::run(arguments[1], arguments[2]);
    } catch (const std::exception& error) {
        ::dprintf(STDERR_FILENO, "crashlab-remote: %s\n", error.what());
        return 1;
    }
}
