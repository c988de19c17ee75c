#include "hardening.hpp"

#include "labels.hpp"

#include <sys/resource.h>

#include <crashlab/box_layout.hpp>
#include <map>

namespace crashlab::docker {
namespace {

using Words = std::vector<std::string>;

constexpr const char* user = "65532:65532";
/// Engines make this writable by all.
constexpr const char* message_queues = "/dev/mqueue";
/// Unless something else is mounted here, Podman may copy in the host's subscription keys, and not say so.
constexpr const char* host_secrets = "/run/secrets";

json::array words(std::initializer_list<std::string_view> texts) {
    return to_array(texts);
}

/// The options of each tmpfs, by its path. `own` are the engine's words for making it the agent's.
std::map<std::string, Words> places(const ContainerPlan& plan, const Words& own) {
    std::map<std::string, Words> options{{message_queues, {"ro", "mode=0755"}}, {host_secrets, {"ro", "mode=0755"}}};
    for (const std::string place : box::writable_places) {
        const bool shared = place == "/tmp" || place == "/dev/shm";
        options[place] = {"rw",
                          "exec",
                          "nosuid",
                          "nodev",
                          "size=" + std::to_string(plan.workspace),
                          shared ? "mode=1777" : "mode=0755"};
        options[place].insert(options[place].end(), own.begin(), own.end());
    }
    return options;
}

/// The lab's own, as in a native box. An engine's default may be more than it can grant, or so many that a program
/// takes minutes to close them all.
json::object resource_limit(int resource, const char* name_key, std::string_view name, rlim_t most) {
    rlimit own{};
    checked(::getrlimit(resource, &own), "getrlimit");
    return {{name_key, name}, {"soft", std::min(own.rlim_cur, most)}, {"hard", std::min(own.rlim_max, most)}};
}

constexpr rlim_t most_open_files = 65536;
constexpr rlim_t most_user_processes = 1U << 22U;

json::object low_ports() {
    return {{"net.ipv4.ip_unprivileged_port_start", "0"}};
}

} // namespace

json::object docker_settings(const ContainerPlan& plan) {
    json::object tmpfs;
    // An inode for each page, and more for directories and empty files.
    const auto inodes = "nr_inodes=" + std::to_string(plan.workspace / 4096 + 4096);
    for (const auto& [place, options] : places(plan, {"uid=65532", "gid=65532", inodes})) {
        tmpfs[place] = join(options, ",");
    }
    const json::object host{{"NetworkMode", "none"},
                            {"Dns", words({box::resolver})},
                            {"DnsSearch", words({"."})},
                            {"DnsOptions", words({"ndots:1"})},
                            {"ExtraHosts", words({std::string(box::hostname) + ":127.0.0.1"})},
                            {"Sysctls", low_ports()},
                            {"ReadonlyRootfs", true},
                            {"Tmpfs", tmpfs},
                            {"CapDrop", words({"ALL"})},
                            {"SecurityOpt", words({"no-new-privileges"})},
                            {"IpcMode", "private"},
                            {"CgroupnsMode", "private"},
                            {"Init", false},
                            {"LogConfig", json::object{{"Type", "none"}}},
                            {"Memory", plan.memory},
                            {"MemorySwap", plan.memory},
                            {"PidsLimit", plan.processes},
                            {"CpuQuota", plan.cpu_quota},
                            {"CpuPeriod", cpu_period},
                            {"Ulimits", json::array{resource_limit(RLIMIT_NOFILE, "Name", "nofile", most_open_files)}}};
    return {{"Image", plan.image},
            {"Labels", plan.labels},
            {"Entrypoint", words({box::supervisor_in_image})},
            {"Cmd", words({box::in_container})},
            {"User", user},
            {"WorkingDir", "/"},
            {"Hostname", box::hostname},
            {"Healthcheck", json::object{{"Test", words({"NONE"})}}},
            // The supervisor's input ends with the lab, and the box with that.
            {"OpenStdin", true},
            {"StdinOnce", true},
            {"HostConfig", host}};
}

json::object podman_settings(const ContainerPlan& plan) {
    json::array mounts;
    for (const auto& [place, options] : places(plan, {"U", "notmpcopyup"})) {
        mounts.push_back(json::object{
            {"destination", place}, {"type", "tmpfs"}, {"source", "tmpfs"}, {"options", to_array(options)}});
    }
    json::object resources{{"memory", json::object{{"limit", plan.memory}, {"swap", plan.memory}}},
                           {"pids", json::object{{"limit", plan.processes}}}};
    if (plan.cpu_quota > 0) {
        resources["cpu"] = json::object{{"quota", plan.cpu_quota}, {"period", cpu_period}};
    }
    const auto mode = [](const char* name) { return json::object{{"nsmode", name}}; };
    return {{"name", plan.labels.at(labels::name)},
            {"image", plan.image},
            {"labels", plan.labels},
            {"entrypoint", words({box::supervisor_in_image})},
            {"command", words({box::in_container})},
            {"user", user},
            {"work_dir", "/"},
            {"hostname", box::hostname},
            {"healthconfig", json::object{{"Test", words({"NONE"})}}},
            {"stdin", true},
            {"stop_timeout", 0},
            {"systemd", "false"},
            {"sdnotifyMode", "ignore"},
            {"netns", mode("none")},
            {"pidns", mode("private")},
            {"ipcns", mode("private")},
            {"utsns", mode("private")},
            {"cgroupns", mode("private")},
            {"use_image_hosts", true},
            {"use_image_resolve_conf", true},
            {"httpproxy", false},
            {"sysctl", low_ports()},
            {"read_only_filesystem", true},
            {"read_write_tmpfs", false},
            {"mounts", mounts},
            {"cap_drop", words({"ALL"})},
            {"no_new_privileges", true},
            {"log_configuration", json::object{{"driver", "none"}}},
            {"resource_limits", resources},
            {"r_limits", json::array{resource_limit(RLIMIT_NOFILE, "type", "nofile", most_open_files),
                                     resource_limit(RLIMIT_NPROC, "type", "nproc", most_user_processes)}}};
}

std::vector<std::string> find_weaknesses(const json::object& container, const ContainerPlan& plan) {
    const auto& host = object_at(container, "HostConfig");
    std::vector<std::string> weak;
    const auto require = [&](bool held, std::string otherwise) {
        if (!held) {
            weak.push_back(std::move(otherwise));
        }
    };
    require(text_at(object_at(container, "Config"), "User") == user, "it has another user");
    require(text_at(host, "NetworkMode") == "none", "it has a network");
    require(flag_at(host, "ReadonlyRootfs"), "its root is writable");
    require(!flag_at(host, "Privileged") && array_at(host, "CapAdd").empty(), "it has privileges");
    require(array_at(host, "Devices").empty(), "it has devices of the host's");
    require(text_at(object_at(host, "LogConfig"), "Type") == "none", "its output is logged");
    require(integer_at(host, "Memory") == plan.memory, "its memory is not limited");
    require(integer_at(host, "PidsLimit") == plan.processes, "its processes are not limited");
    for (const auto* space : {"PidMode", "IpcMode", "UTSMode"}) {
        require(text_at(host, space) != "host", std::string("its ") + space + " is the host's");
    }
    for (const auto& mount : array_at(container, "Mounts")) {
        require(text_at(mount.as_object(), "Type") == "tmpfs",
                "it has a mount at " + quote(text_at(mount.as_object(), "Destination")));
    }
    const auto wanted = places(plan, {});
    for (const auto& place : object_at(host, "Tmpfs")) {
        require(wanted.contains(place.key()), "it can write in " + quote(place.key()));
    }
    return weak;
}

} // namespace crashlab::docker
