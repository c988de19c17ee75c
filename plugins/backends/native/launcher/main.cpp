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
#include "init.hpp"
#include "mount.hpp"
#include "network.hpp"
#include "proc.hpp"
#include "root.hpp"
#include "user.hpp"
#include "warm.hpp"

#include <sys/mman.h>

#include <crashlab/json.hpp>
#include <crashlab/text.hpp>
#include <crashlab/warm_link.hpp>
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
                                                         {"message", to_utf8(error.what())}}) +
                            "\n";
        [[maybe_unused]] const auto written = ::write(error_pipe, report.data(), report.size());
        ::_exit(1);
    }
}

/// The host's files that the specification names.
struct HostFiles {
    Descriptor supervisor;
    /// By target, which puts a mount before those beneath it.
    std::map<std::string, Descriptor> mounts;
    /// For a warm box.
    Descriptor template_link;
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
    const bool spare_identity = flag_at(specification, "spare_identity");
    Descriptor link;
    if (const auto process = integer_at(specification, "template_process"); process != 0) {
        link = join_template(static_cast<pid_t>(process), spare_identity);
    } else {
        attempt(Step::namespaces, [&] { enter_user_namespace(spare_identity); });
    }
    send_message(control_socket, read_link(AT_FDCWD, "/proc/self"));
    if (!privileged) {
        files = take_host_files(specification);
    }
    files.template_link = std::move(link);
    return files;
}

void add_entry(Root& root, const json::object& entry) {
    const auto path = text_at(entry, "path");
    if (flag_at(entry, "if_absent") && ::access(path.c_str(), F_OK) == 0) {
        return;
    }
    if (flag_at(entry, "directory")) {
        root.add_directory(path, flag_at(entry, "empty"));
    } else if (entry.contains("link")) {
        root.add_link(path, text_at(entry, "link"));
    } else {
        root.add_file(path, inputs_file, integer_at(entry, "offset"),
                      static_cast<std::size_t>(integer_at(entry, "size")), flag_at(entry, "executable"));
    }
}

void build_root(const json::object& specification, const HostFiles& host_files) {
    use_files_as_agent();
    Root root(integer_at(object_at(specification, "limits"), "workspace"));
    for (const auto& [target, tree] : host_files.mounts) {
        root.add_mount(target, tree);
    }
    for (const auto& entry : array_at(specification, "files")) {
        add_entry(root, entry.as_object());
    }
    Root::seal();
}

CgroupEntrances await_cgroups(const Descriptor& host_root, HostFiles& host_files) {
    const auto message = receive_message(control_socket);
    if (!message) {
        ::_exit(1);
    }
    CgroupEntrances entrances;
    const auto cgroups = parse_json(*message);
    for (const auto& item : cgroups.as_array()) {
        const auto& cgroup = item.as_object();
        const auto path = text_at(cgroup, "path");
        entrances.add(host_root.get(), path, flag_at(cgroup, "unified"), static_cast<bool>(host_files.template_link));
        for (const auto& target : texts_at(cgroup, "shown_at")) {
            host_files.mounts[target] = take_from_host(path);
        }
    }
    return entrances;
}

void become_supervisor(const Init& init, const CgroupEntrances& entrances, const HostFiles& host_files,
                       const json::object& specification) {
    const auto& link = host_files.template_link;
    // The slowest step, so it runs while the launcher builds the root.
    attempt(Step::namespaces, enter_network_namespace);
    init.await_release();
    if (link) {
        Root::lock();
    }
    Root::visit();
    attempt(Step::proc, mount_proc);
    if (flag_at(specification, "template")) {
        number_processes_as_template();
    }
    configure_proc(flag_at(specification, "nested"));
    Root::pivot();
    attempt(Step::namespaces, [&] { entrances.enter(); });
    int supervisor = host_files.supervisor.get();
    if (link) {
        // It has the agent's ids already.
        init.die_with_launcher();
        supervisor = settle_in_template(link, host_files.supervisor);
        box::become_agent();
    } else {
        box::become_agent();
        init.die_with_launcher();
    }
    checked(::close_range(link ? error_pipe : control_socket, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");
    std::string name = "crashlab-supervisor";
    std::string option = warm::argument;
    const std::array<char*, 3> arguments{name.data(), link ? option.data() : nullptr, nullptr};
    checked(::execveat(supervisor, "", arguments.data(), &arguments[2], AT_EMPTY_PATH), "start the supervisor");
}

void start_box(Init& init) {
    ::umask(022);
    const auto specification = parse_object(read_all(specification_file, "the specification"));
    // Unlike the new namespace's copy, this view of the host stays writable, as joining a cgroup needs.
    const auto host_root = open_at(AT_FDCWD, "/", O_PATH);
    auto host_files = leave_host(specification);
    const auto entrances = await_cgroups(host_root, host_files);
    const auto& link = host_files.template_link;
    if (link) {
        warm::send_parcel(link.get(), "cgroups", entrances.task_lists());
        prepare_to_fork_in_template();
    }
    if (attempt(Step::namespaces, [&] {
            return link ? init.fork_in_template(!flag_at(specification, "spare_identity"))
                        : init.fork(entrances.unified());
        })) {
        attempt(Step::other, [&] { become_supervisor(init, entrances, host_files, specification); });
    }
    if (flag_at(specification, "template")) {
        send_message(control_socket, std::to_string(init.process()));
    }
    build_root(specification, host_files);
    init.release();
}

void run() {
    {
        Init init;
        start_box(init);
        for (const int descriptor : std::array<int, 4>{STDIN_FILENO, STDOUT_FILENO, error_pipe, inputs_file}) {
            ::close(descriptor);
        }
        receive_message(control_socket);
    }
    send_message(control_socket, "gone");
}

} // namespace
} // namespace crashlab::native

int main() {
    using namespace crashlab::native;
    attempt(Step::other, run);
}
