#pragma once

#include <crashlab/system.hpp>
#include <functional>
#include <optional>

// What Linux says of this host.
namespace crashlab::preflight {

struct User {
    uid_t uid;
    gid_t gid;
    std::vector<gid_t> groups;
    std::string home;
};

/// Takes a name or a number. A number needs no entry in the user database.
std::optional<User> find_user(const json::value& written);

/// Does `work` on a thread that has this user's ids, so that the kernel itself decides what is allowed. False if this
/// process may not take them on.
bool act_as(const User& user, const std::function<void()>& work);

struct Process {
    pid_t pid;
    pid_t parent;
    uid_t real_uid;
    uid_t effective_uid;
    std::string cgroups;
    std::string command;
    /// Unknown without the right to look.
    std::optional<bool> shares_network;
};

/// Leaves out zombies, this program and those that started it.
std::vector<Process> list_processes();
/// False if /proc hides other users' processes.
bool sees_all_processes();

struct Socket {
    bool udp;
    std::string address;
    int port;
    uid_t uid;

    [[nodiscard]] bool on_loopback() const;
    [[nodiscard]] std::string describe() const;
};

/// TCP listeners, and UDP sockets that wait on a port outside the range for clients.
std::vector<Socket> list_listeners();

} // namespace crashlab::preflight
