// A backend makes a box, starts the supervisor in it and hands back the channel. This one wraps bubblewrap (0.8 or
// later). The host measures each box, and refuses one that is weaker than it must be.
#include <sys/socket.h>

#include <crashlab/backend.hpp>
#include <crashlab/box_layout.hpp>
#include <crashlab/child_process.hpp>
#include <crashlab/system.hpp>
#include <fstream>

using namespace crashlab;

namespace {

using Words = std::vector<std::string>;

void append(Words& words, const Words& more) {
    words.insert(words.end(), more.begin(), more.end());
}

// Root does not run bubblewrap itself, as the agent would then own root's files.
constexpr uid_t nobody = 65534;

/// The box's root, as a directory on the host that only its user can enter.
class Root {
  public:
    Root() {
        checked(::mkdir(top_.c_str(), 0700), "make", top_.native());
        checked(::geteuid() == 0 ? ::chown(top_.c_str(), nobody, nobody) : 0, "chown", top_.native());
    }
    Root(const Root&) = delete;
    Root& operator=(const Root&) = delete;
    ~Root() {
        std::error_code ignored;
        fs::remove_all(top_, ignored);
    }

    [[nodiscard]] std::string at(const fs::path& path) const { return top_ / "root" / path.relative_path(); }

    void add_directory(const fs::path& path) const {
        for (auto place = top_ / "root"; const auto& name : "." / path.relative_path()) {
            fs::create_directories(place /= name);
            fs::permissions(place, fs::perms(0755));
        }
    }

    void add_file(const fs::path& path, std::string_view content, bool executable = false) const {
        add_directory(path.parent_path());
        std::ofstream file(at(path), std::ios::binary);
        file.exceptions(std::ios::failbit | std::ios::badbit);
        file << content << std::flush;
        fs::permissions(at(path), fs::perms(executable ? 0755 : 0644));
    }

  private:
    fs::path top_ = fs::temp_directory_path() / ("crashlab-" CRASHLAB_PLUGIN_ID "-" + random_hex(16));
};

/// Fills the root, and gives the arguments that mount all else on it.
class Layout {
  public:
    Layout(const Root& root, const json::object& specification, int inputs) : root_(root) {
        constexpr std::size_t most_supervisor_bytes = std::size_t{64} << 20U;
        root.add_file(box::supervisor_in_image, read_file(text_at(specification, "supervisor"), most_supervisor_bytes),
                      true);
        for (const auto& [path, text] : box::own_settings) {
            root.add_file(path, text);
        }
        cover("/proc", {"--proc"});
        cover("/dev", {"--dev"});
        const auto size = std::to_string(integer_at(object_at(specification, "limits"), "workspace"));
        for (const auto* place : box::writable_places) {
            cover(place, {"--size", size, "--tmpfs"});
        }
        for (const auto* path : {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl/certs"}) {
            if (fs::exists(path)) {
                show(path, path);
            }
        }
        for (const auto& mount : array_at(specification, "mounts")) {
            show(text_at(mount.as_object(), "source"), text_at(mount.as_object(), "target"));
        }
        add_files(array_at(specification, "files"), inputs);
    }

    Words arguments{};

  private:
    void cover(const std::string& path, const Words& how, bool is_directory = true) {
        is_directory ? root_.add_directory(path) : root_.add_file(path, "");
        append(arguments, how);
        arguments.push_back(path);
        covered_.emplace_back(path);
    }

    void show(const std::string& source, const std::string& target) {
        cover(target, {"--ro-bind", source}, fs::is_directory(source));
    }

    /// Files win over mounts, so one that a mount would hide is mounted on top of it.
    void add_files(const json::array& files, int inputs) {
        std::vector<std::pair<std::string, std::string>> links;
        for (const auto& item : files) {
            const auto& file = item.as_object();
            const auto path = text_at(file, "path");
            const bool hidden = std::ranges::any_of(covered_, [&](const auto& top) { return is_within(path, top); });
            if (flag_at(file, "if_absent") && hidden) {
                continue;
            }
            if (file.contains("link")) {
                root_.add_directory(fs::path(path).parent_path());
                hidden ? append(arguments, {"--symlink", text_at(file, "link"), path})
                       : void(links.emplace_back(text_at(file, "link"), root_.at(path)));
            } else if (flag_at(file, "directory")) {
                root_.add_directory(path);
                append(arguments,
                       hidden && flag_at(file, "empty") ? Words{"--ro-bind", root_.at(path), path} : Words{});
            } else {
                std::string content(static_cast<std::size_t>(integer_at(file, "size")), '\0');
                checked(::pread(inputs, content.data(), content.size(), integer_at(file, "offset")), "read", path);
                root_.add_file(path, content, flag_at(file, "executable"));
                append(arguments, hidden ? Words{"--ro-bind", root_.at(path), path} : Words{});
            }
        }
        // Last, so that nothing on the host is ever written through one.
        for (const auto& [target, place] : links) {
            fs::create_symlink(target, place);
        }
    }

    const Root& root_;
    std::vector<fs::path> covered_;
};

Words command_for(const Root& root, const Layout& layout) {
    const auto id = std::to_string(nobody);
    auto words = ::geteuid() == 0 ? Words{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"} : Words{};
    // The outer bubblewrap only makes an empty network, and opens its low ports to all.
    append(words, {"bwrap", "--unshare-user", "--unshare-net", "--uid", "0", "--cap-add", "ALL", "--dev-bind", "/", "/",
                   "sh", "-c", R"(echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start && exec bwrap "$@")", "sh"});
    append(words, {"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", box::hostname,
                   "--uid", "65532", "--gid", "65532", "--cap-drop", "ALL", "--as-pid-1", "--new-session", "--chdir",
                   "/", "--ro-bind", root.at("/"), "/"});
    append(words, layout.arguments);
    append(words, {"/usr/bin/env", "-i", box::supervisor_in_image});
    return words;
}

struct Bubblewrap {
    class Box {
      public:
        Box(const json::object& specification, int inputs) {
            std::array<int, 2> ends{};
            checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
            channel_.reset(ends[0]);
            const Descriptor far_end(ends[1]);
            process_.emplace(command_for(root_, Layout(root_, specification, inputs)),
                             ChildProcess::Settings{far_end.get(), far_end.get(), STDERR_FILENO,
                                                    Words{"PATH=" + std::string(box::system_path)}, true});
        }

        // The supervisor holds the limits that are left out here: memory, processes and CPUs.
        [[nodiscard]] json::object describe() const {
            return {{"id", std::to_string(process_->pid())},
                    {"enforcement", json::object{{"workspace", "tmpfs-size"}}}};
        }

        Descriptor take_channel() { return std::move(channel_); }

        // The host has closed the channel, so the supervisor exits, and the kernel ends all else in the box.
        json::object remove() {
            process_->wait();
            return {{"memory_exceeded", false}};
        }

      private:
        Root root_;
        Descriptor channel_;
        std::optional<ChildProcess> process_;
    };

    // What `--backend` adds to the command line, such as [{"name": "host", "type": "text", "help": "..."}].
    static constexpr const char* options = "[]";

    explicit Bubblewrap(const json::object& /*options*/) {
        if (ChildProcess({"sh", "-c", "command -v bwrap"}, {}).wait() != 0) {
            throw unsupported("bubblewrap_missing", "this backend needs bubblewrap; install it");
        }
    }

    static json::object describe() { return {{"description", "bubblewrap"}}; }

    static std::unique_ptr<Box> open(const json::object& specification, int inputs) {
        if (flag_at(specification, "nested")) {
            throw unsupported("nested_box_unavailable", "this backend lets no program make a sandbox of its own");
        }
        return std::make_unique<Box>(specification, inputs);
    }
};

} // namespace

CRASHLAB_PLUGIN(BackendOf<Bubblewrap>);
