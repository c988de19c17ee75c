#include "kernel.hpp"

#include <arpa/inet.h>
#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>

#include <climits>
#include <fstream>
#include <future>
#include <set>
#include <sstream>

namespace crashlab::preflight {
namespace {

/// Empty if it cannot be read, as when its process has just ended.
std::string text_in(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

std::istringstream status_field(const std::string& status, const std::string& name) {
    const auto start = status.find("\n" + name + ":");
    return std::istringstream(start == std::string::npos ? "" : status.substr(start + name.size() + 2, 64));
}

std::set<pid_t> own_ancestry() {
    std::set<pid_t> ancestry;
    for (pid_t pid = ::getpid(); pid > 0 && ancestry.insert(pid).second;) {
        status_field(text_in("/proc/" + std::to_string(pid) + "/status"), "PPid") >> pid;
    }
    return ancestry;
}

/// The kernel prints an address as 32-bit words in the machine's own order.
std::string address_from(const std::string& digits) {
    std::array<std::uint32_t, 4> words{};
    for (std::size_t index = 0; index < digits.size() / 8; ++index) {
        words.at(index) = static_cast<std::uint32_t>(std::stoul(digits.substr(index * 8, 8), nullptr, 16));
    }
    std::array<char, INET6_ADDRSTRLEN> text{};
    return ::inet_ntop(digits.size() > 8 ? AF_INET6 : AF_INET, words.data(), text.data(), text.size());
}

void add_listeners(const std::string& table, std::vector<Socket>& sockets) {
    const bool udp = table.starts_with("udp");
    int first_client_port = 0;
    int last_client_port = 0;
    std::istringstream(text_in("/proc/sys/net/ipv4/ip_local_port_range")) >> first_client_port >> last_client_port;
    std::istringstream lines(text_in("/proc/net/" + table));
    std::string line;
    if (!std::getline(lines, line) && !table.ends_with('6')) {
        throw failure("local_io_error", "cannot read /proc/net/" + table);
    }
    while (std::getline(lines, line)) {
        std::array<std::string, 7> column;
        uid_t uid = 0;
        std::istringstream columns(line);
        std::ranges::for_each(column, [&](std::string& each) { columns >> each; });
        columns >> uid;
        const auto local = split(column[1], ':');
        const int port = std::stoi(std::string(local.at(1)), nullptr, 16);
        if (udp ? column[3] == "07" && (port < first_client_port || port > last_client_port) : column[3] == "0A") {
            sockets.push_back({udp, address_from(std::string(local[0])), port, uid});
        }
    }
}

} // namespace

std::optional<User> find_user(const json::value& written) {
    const auto* entry =
        written.is_string() ? ::getpwnam(written.get_string().c_str()) : ::getpwuid(written.to_number<uid_t>());
    if (entry == nullptr) {
        return written.is_string()
                   ? std::nullopt
                   : std::optional(User{written.to_number<uid_t>(), written.to_number<gid_t>(), {}, "/"});
    }
    User user{entry->pw_uid, entry->pw_gid, std::vector<gid_t>(NGROUPS_MAX), entry->pw_dir};
    int count = NGROUPS_MAX;
    checked(::getgrouplist(entry->pw_name, user.gid, user.groups.data(), &count), "list the groups of a user");
    user.groups.resize(static_cast<std::size_t>(count));
    user.groups.shrink_to_fit();
    return user;
}

bool act_as(const User& user, const std::function<void()>& work) {
    const auto act = [&] {
        // The C library's wrappers would change every thread.
        const bool became =
            user.uid == ::geteuid() || (::syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0 &&
                                        ::syscall(SYS_setresgid, user.gid, user.gid, user.gid) == 0 &&
                                        ::syscall(SYS_setresuid, user.uid, user.uid, user.uid) == 0);
        if (became) {
            work();
        }
        return became;
    };
    return std::async(std::launch::async, act).get();
}

std::vector<Process> list_processes() {
    const auto ancestry = own_ancestry();
    const auto own_network = fs::read_symlink("/proc/self/ns/net");
    std::vector<Process> processes;
    for (const auto& entry : fs::directory_iterator("/proc")) {
        Process process{};
        if (!(std::istringstream(entry.path().filename()) >> process.pid) || ancestry.contains(process.pid)) {
            continue;
        }
        const auto status = text_in(entry.path() / "status");
        char state = 'Z';
        int threads = 0;
        status_field(status, "State") >> state;
        status_field(status, "Threads") >> threads;
        if (state == 'Z' && threads <= 1) {
            continue;
        }
        status_field(status, "PPid") >> process.parent;
        status_field(status, "Uid") >> process.real_uid >> process.effective_uid;
        process.cgroups = text_in(entry.path() / "cgroup");
        process.command = text_in(entry.path() / "cmdline");
        std::ranges::replace(process.command, '\0', ' ');
        std::error_code hidden;
        if (const auto network = fs::read_symlink(entry.path() / "ns/net", hidden); !hidden) {
            process.shares_network = network == own_network;
        }
        processes.push_back(std::move(process));
    }
    return processes;
}

bool sees_all_processes() {
    return !text_in("/proc/1/status").empty();
}

bool Socket::on_loopback() const {
    return address.starts_with("127.") || address.starts_with("::ffff:127.") || address == "::1";
}

std::string Socket::describe() const {
    return std::string(udp ? "UDP" : "TCP") + " port " + std::to_string(port) + " on " + address + ", held by uid " +
           std::to_string(uid);
}

std::vector<Socket> list_listeners() {
    std::vector<Socket> sockets;
    for (const auto* table : {"tcp", "tcp6", "udp", "udp6"}) {
        add_listeners(table, sockets);
    }
    return sockets;
}

} // namespace crashlab::preflight
