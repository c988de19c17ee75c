// Who runs the agents' processes, and who listens on which ports.
#include <set>
#include <sstream>

#include "testbed.hpp"

namespace crashlab::preflight {
namespace {

bool is_in_cgroup(const Process& process, const fs::path& cgroup) {
    return std::ranges::any_of(split(process.cgroups, '\n'), [&](std::string_view line) {
        const auto start = line.find(":/");
        return start != std::string_view::npos &&
               is_within(line.substr(start + 1), cgroup.has_filename() ? cgroup : cgroup.parent_path());
    });
}

/// The processes that a binding picks out, and all that they have started.
std::vector<const Process*> members_of(const json::object& domain, const std::vector<Process>& processes,
                                       Notes& notes) {
    std::set<pid_t> pids;
    if (pid_t pid = 0; domain.contains("pidfile")) {
        try {
            std::istringstream(read_file(text_at(domain, "pidfile"), 4096)) >> pid;
        } catch (const std::exception& error) {
            notes.unknowns.emplace_back(error.what());
        }
        pids.insert(pid > 0 ? pid : -1);
    }
    for (const auto& process : processes) {
        if ((domain.contains("cgroup") && is_in_cgroup(process, text_at(domain, "cgroup"))) ||
            (domain.contains("command") && process.command.find(text_at(domain, "command")) != std::string::npos)) {
            pids.insert(process.pid);
        }
    }
    for (std::size_t known = 0; std::exchange(known, pids.size()) != pids.size();) {
        for (const auto& process : processes) {
            if (pids.contains(process.parent)) {
                pids.insert(process.pid);
            }
        }
    }
    std::vector<const Process*> members;
    for (const auto& process : processes) {
        if (pids.contains(process.pid)) {
            members.push_back(&process);
        }
    }
    return members;
}

void observe_user(Testbed& testbed, const Agent& agent) {
    Notes notes;
    const auto* user = testbed.user_of(agent);
    testbed.bound("users", agent.user, notes);
    for (const auto* other : testbed.agents) {
        if (const auto* theirs = testbed.user_of(*other);
            other != &agent && user != nullptr && theirs != nullptr && theirs->uid == user->uid) {
            notes.faults.push_back(other->id + " is uid " + std::to_string(user->uid) + " too");
        }
    }
    testbed.record("user", agent.id, notes, user != nullptr ? "uid " + std::to_string(user->uid) + " is its own" : "");
}

void observe_processes(Testbed& testbed, const Agent& agent, const std::vector<Process>& processes) {
    Notes notes;
    if (agent.under_launchd) {
        notes.unknowns.emplace_back("launchd, and its bootstrap tests, cannot be observed on Linux");
    }
    if (!sees_all_processes()) {
        notes.unknowns.emplace_back("/proc hides other users' processes");
    }
    const auto* domain = testbed.bound("domains", agent.domain, notes);
    std::vector<const Process*> members;
    if (testbed.bound("users", agent.user, notes) != nullptr && domain != nullptr) {
        members = members_of(domain->as_object(), processes, notes);
        if (members.empty()) {
            notes.unknowns.push_back("nothing runs in " + agent.domain);
        }
    }
    for (const auto* process : members) {
        if (const auto uid = testbed.user_of(agent)->uid; process->real_uid != uid || process->effective_uid != uid) {
            notes.faults.push_back(
                "process " + std::to_string(process->pid) + " of " + agent.domain + " runs as uid " +
                std::to_string(process->real_uid != uid ? process->real_uid : process->effective_uid));
        }
    }
    testbed.record("processes", agent.id, notes,
                   "all " + std::to_string(members.size()) + " in " + agent.domain + " run as its user");
}

void observe_listener(Testbed& testbed, const Agent& agent, const Listener& listener,
                      const std::vector<Socket>& sockets) {
    Notes notes;
    const auto port = std::to_string(listener.port);
    const auto allowed = text_at(object_at(testbed.bindings, "addresses"), port);
    testbed.bound("users", agent.user, notes);
    std::vector<std::string> seen;
    for (const auto& socket : sockets) {
        if (socket.port != listener.port) {
            continue;
        }
        seen.push_back(socket.describe());
        if (const auto* user = testbed.user_of(agent); user != nullptr && socket.uid != user->uid) {
            notes.faults.push_back(socket.describe() + ", is not " + agent.id + "'s");
        } else if (!socket.on_loopback() && socket.address != allowed) {
            notes.faults.push_back(socket.describe() +
                                   ", is open beyond loopback; if that is meant, say so in [addresses]");
        }
    }
    if (seen.empty()) {
        notes.unknowns.push_back("nothing listens on port " + port);
    }
    testbed.record("listener", agent.id + " " + listener.service, notes, join(seen, "; "));
}

void observe_strangers(Testbed& testbed, const std::vector<Socket>& sockets, const std::vector<Process>& processes) {
    std::set<std::int64_t> declared;
    std::map<uid_t, std::string> agent_of;
    for (const auto* agent : testbed.agents) {
        std::ranges::for_each(agent->listeners, [&](const Listener& listener) { declared.insert(listener.port); });
        if (const auto* user = testbed.user_of(*agent)) {
            agent_of[user->uid] = agent->id;
        }
    }
    Notes notes;
    auto others = array_at(testbed.bindings, "other_ports");
    others.emplace_back(integer_at(object_at(testbed.bindings, "inference"), "port"));
    for (const auto& socket : sockets) {
        if (declared.contains(socket.port)) {
            continue;
        }
        if (agent_of.contains(socket.uid)) {
            notes.faults.push_back(agent_of[socket.uid] + " has not declared " + socket.describe());
        } else if (std::ranges::count(others, json::value(socket.port)) == 0) {
            notes.faults.push_back("nobody declared " + socket.describe() + " (list the host's own in other_ports)");
        }
    }
    for (const auto& process : processes) {
        if (agent_of.contains(process.effective_uid) && !process.shares_network.value_or(false)) {
            notes.unknowns.push_back("process " + std::to_string(process.pid) + " of " +
                                     agent_of[process.effective_uid] + (process.shares_network ? " is" : " may be") +
                                     " in another network namespace");
        }
    }
    testbed.record("undeclared-listeners", text_at(testbed.bindings, "host"), notes, "there are none");
}

} // namespace

void observe_activity(Testbed& testbed) {
    const auto processes = list_processes();
    const auto sockets = list_listeners();
    for (const auto* agent : testbed.agents) {
        observe_user(testbed, *agent);
        observe_processes(testbed, *agent, processes);
        for (const auto& listener : agent->listeners) {
            observe_listener(testbed, *agent, listener, sockets);
        }
    }
    observe_strangers(testbed, sockets, processes);
}

} // namespace crashlab::preflight
