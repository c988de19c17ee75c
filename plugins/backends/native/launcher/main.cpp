// Builds one box and stands guard over it. There are three processes:
//
//   the lab       writes the id maps and makes the cgroups (see handshake.hpp)
//   the launcher  enters the user and mount namespaces and builds the root. It stays outside the PID namespace and
//                 the cgroups, so the agent cannot see it and is not charged for the files. It kills PID 1 when the
//                 control socket closes.
//   PID 1         enters the other namespaces, gives up its privileges and becomes the supervisor. It dies with
//                 the launcher.
#include "cgroup.hpp"
#include "entries.hpp"
#include "handshake.hpp"
#include "mount.hpp"
#include "network.hpp"
#include "proc.hpp"
#include "root.hpp"
#include "user.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <crashlab/json.hpp>
#include <crashlab/text.hpp>
#include <csignal>
#include <map>

namespace crashlab::native {
namespace {

/// Runs a part of set-up. If it throws, tells the lab and exits.
template <typename Work>
auto attempt(Step step, Work&& work) noexcept {
    try {
        return work();
    } catch (const std::exception& error) {
        const auto* system = dynamic_cast<const std::system_error*>(&error);
        const auto report = json::serialize(json::object{{"step", static_cast<int>(step)},
                                                         {"errno", system != nullptr ? system->code().value() : 0},
                                                         {"message", to_utf8(error.what())}});
        [[maybe_unused]] const auto written = ::write(error_pipe, report.data(), report.size());
        ::_exit(1);
    }
}

std::string await_lab() {
    auto message = receive_message(control_socket);
    if (!message) {
        ::_exit(1);
    }
    return *message;
}

/// The host's files that the specification names.
struct HostFiles {
    Descriptor supervisor;
    /// By target, which puts a mount before those beneath it.
    std::map<std::string, Descriptor> mounts;
};

/// The supervisor runs from a read-only mount or a copy, so that /proc/PID/exe is no way to change the host's file.
Descriptor take_supervisor(const std::string& path, bool spare_identity) {
    struct stat status {};
    checked(::stat(path.c_str(), &status), "find", path);
    if (constexpr mode_t open_to_all = S_IROTH | S_IXOTH;
        !spare_identity || (status.st_mode & open_to_all) == open_to_all) {
        return take_from_host(path);
    }
    const Descriptor copy(checked(::memfd_create("supervisor", MFD_CLOEXEC), "memfd_create"));
    copy_bytes(open_at(AT_FDCWD, path, O_RDONLY).get(), 0, static_cast<std::size_t>(status.st_size), copy.get(), path);
    return open_at(AT_FDCWD, "/proc/self/fd/" + std::to_string(copy.get()), O_PATH);
}

HostFiles take_host_files(const json::object& specification) {
    HostFiles files{take_supervisor(text_at(specification, "supervisor"), flag_at(specification, "spare_identity"))};
    for (const auto& mount : array_at(specification, "mounts")) {
        files.mounts[text_at(mount.as_object(), "target")] = take_from_host(text_at(mount.as_object(), "source"));
    }
    return files;
}

HostFiles leave_host(const json::object& specification) {
    // Root can reach into other users' directories only until it enters the namespace. Others can mount only after.
    const bool privileged = may_mount();
    auto files = privileged ? take_host_files(specification) : HostFiles{};
    attempt(Step::namespaces, [&] { enter_user_namespace(flag_at(specification, "spare_identity")); });
    send_message(control_socket, read_link(AT_FDCWD, "/proc/self"));
    if (!privileged) {
        files = take_host_files(specification);
    }
    await_lab();
    return files;
}

void add_entry(Root& root, const json::object& entry) {
    const auto path = text_at(entry, "path");
    if (flag_at(entry, "directory")) {
        root.add_directory(path);
    } else if (entry.contains("link")) {
        root.add_link(path, text_at(entry, "link"));
    } else {
        root.add_file(path, inputs_file, integer_at(entry, "offset"),
                      static_cast<std::size_t>(integer_at(entry, "size")), flag_at(entry, "executable"));
    }
}

Root build_root(const json::object& specification, const HostFiles& host_files) {
    const FilesAsAgent as_agent;
    Root root(integer_at(object_at(specification, "limits"), "workspace"));
    for (const auto& [target, tree] : host_files.mounts) {
        root.add_mount(target, tree);
    }
    for (const auto& entry : array_at(specification, "files")) {
        add_entry(root, entry.as_object());
    }
    return root;
}

CgroupEntrances show_cgroups(const json::value& cgroups, const Descriptor& host_root, Root& root) {
    CgroupEntrances entrances;
    for (const auto& item : cgroups.as_array()) {
        const auto& cgroup = item.as_object();
        const auto path = text_at(cgroup, "path");
        entrances.add(host_root.get(), path, flag_at(cgroup, "unified"));
        for (const auto& target : texts_at(cgroup, "shown_at")) {
            const auto tree = root.copy_from_host(path);
            const FilesAsAgent as_agent;
            root.add_mount(target, tree);
        }
    }
    return entrances;
}

[[noreturn]] void become_supervisor(const Descriptor& supervisor, const Descriptor& launcher) {
    become_agent();
    // A change of ids clears this, so it comes after. It misses a launcher that is already dead.
    checked(::prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "set the parent-death signal");
    if (pollfd death{launcher.get(), POLLIN, 0}; ::poll(&death, 1, 0) != 0) {
        ::_exit(1);
    }
    checked(::close_range(control_socket, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");
    std::string name = "crashlab-supervisor";
    const std::array<char*, 2> arguments{name.data(), nullptr};
    checked(::execveat(supervisor.get(), "", arguments.data(), &arguments[1], AT_EMPTY_PATH), "start the supervisor");
    ::_exit(1);
}

pid_t start_box() {
    ::umask(022);
    const auto specification = parse_object(read_all(specification_file, "the specification"));
    const bool nested = flag_at(specification, "nested");
    // Unlike the new namespace's copy, this view of the host stays writable, as joining a cgroup needs.
    const auto host_root = open_at(AT_FDCWD, "/", O_PATH);
    const auto host_files = leave_host(specification);
    auto root = build_root(specification, host_files);
    const auto entrances = show_cgroups(parse_json(await_lab()), host_root, root);
    root.seal();

    const Descriptor launcher(static_cast<int>(checked(::syscall(SYS_pidfd_open, ::getpid(), 0), "pidfd_open")));
    const pid_t init = attempt(Step::namespaces, [&] { return entrances.fork_init(); });
    if (init == 0) {
        attempt(Step::namespaces, enter_network_namespace);
        attempt(Step::proc, mount_proc);
        configure_proc(nested);
        Root::pivot();
        attempt(Step::namespaces, [&] { entrances.enter(); });
        become_supervisor(host_files.supervisor, launcher);
    }
    return init;
}

} // namespace
} // namespace crashlab::native

int main() {
    using namespace crashlab::native;
    const pid_t init = attempt(Step::other, start_box);
    ::close_range(0, control_socket - 1, 0);
    ::close_range(control_socket + 1, ~0U, 0);

    receive_message(control_socket);
    ::kill(init, SIGKILL);
    // PID 1 can be reaped only once its whole namespace is dead.
    if (::waitpid(init, nullptr, 0) == init) {
        attempt(Step::other, [] { send_message(control_socket, "gone"); });
    }
}
