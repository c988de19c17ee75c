#include <crashlab/sandbox.hpp>
#include <crashlab/system.hpp>
#include <map>

namespace crashlab {
namespace {

/// Of two rules for one path, the later one here wins.
enum class Rule { allow_read, allow_write, deny_write, deny_read };
enum class Access { hidden, read, write };

struct Mount {
    Access access;
    std::string kind;
};

/// A parent sorts before all that is beneath it, which is the order to mount in.
using Mounts = std::map<fs::path, Mount>;

Access access_at(const fs::path& path, const Mounts& mounts, Access access) {
    for (const auto& [above, mount] : mounts) {
        access = is_within(path, above) ? mount.access : access;
    }
    return access;
}

Access after(Rule rule, Access access) {
    switch (rule) {
    case Rule::allow_read:
        return std::max(access, Access::read);
    case Rule::allow_write:
        return Access::write;
    case Rule::deny_write:
        return std::min(access, Access::read);
    default:
        return Access::hidden;
    }
}

/// Only where the access differs from that of the directory above.
Mounts plan_mounts(const Policy& policy) {
    std::map<std::pair<fs::path, Rule>, std::string> rules;
    for (const auto& [key, rule] : {std::pair{"read_allows", Rule::allow_read},
                                    {"allow_unix_socket_paths", Rule::allow_read},
                                    {"writable_roots", Rule::allow_write},
                                    {"write_denies", Rule::deny_write},
                                    {"read_denies", Rule::deny_read}}) {
        for (const auto& path : policy.texts(key)) {
            rules[{text_at(policy.place(path), "real"), rule}] = text_at(policy.place(path), "kind");
        }
    }
    Mounts mounts;
    for (const auto& [subject, kind] : rules) {
        const auto& [path, rule] = subject;
        const auto before = access_at(path, mounts, policy.reads_only_grants() ? Access::hidden : Access::read);
        const auto access = after(rule, before);
        // A grant of what is not there has nothing to show.
        if (access != before && (kind != "absent" || access < before)) {
            mounts[path] = {access, kind};
        }
    }
    return mounts;
}

struct Bubblewrap {
    static constexpr const char* description = R"({
        "program": "bwrap", "install": "apt-get install bubblewrap", "license": "LGPL-2.0-or-later"
    })";

    static json::object check(const json::object& request) {
        const Policy policy(request);
        auto gaps = policy.remarks({{"glob_read_denies", "it mounts paths, and has no patterns"},
                                    {"glob_denies", "it mounts paths, and has no patterns"},
                                    {"local_ports", "the network is shared whole or not at all"},
                                    {"allow_domains", "the network is shared whole or not at all"},
                                    {"harden_syscalls", "it loads a filter, but comes with none"},
                                    {"max_processes", "it has no cap on processes"},
                                    {"materialize_absent_handoff", "it knows no hook or settings paths"},
                                    {"masked_env", "it has no proxy to put the value back"},
                                    {"broker", "it has none"}});
        for (const auto& [path, mount] : plan_mounts(policy)) {
            if (mount.kind == "absent") {
                gaps.emplace_back("a deny of " + path.string() + ": only what exists can be mounted over");
            }
        }
        return {{"unsupported", gaps},
                {"notes", policy.remarks({{"allow_unix_socket_paths", "any socket that can be seen can be used"}})}};
    }

    static json::object wrap(const json::object& request) {
        const Policy policy(request);
        std::vector<std::string> argv;
        const auto add = [&](std::initializer_list<std::string> words) { argv.insert(argv.end(), words); };
        add({text_at(request, "program"), "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL",
             "--new-session", "--die-with-parent"});
        std::vector<std::string> made_empty;
        if (policy.reads_only_grants()) {
            made_empty.emplace_back("/");
            for (const auto& path : policy.system_paths()) {
                add({"--ro-bind-try", path, path});
            }
        } else {
            add({"--ro-bind", "/", "/"});
        }
        add({"--dev", "/dev", "--proc", "/proc"});
        for (const auto& [path, mount] : plan_mounts(policy)) {
            if (mount.access != Access::hidden) {
                add({mount.access == Access::write ? "--bind" : "--ro-bind", path, path});
            } else if (mount.kind == "directory") {
                add({"--perms", "0111", "--tmpfs", path});
                made_empty.push_back(path);
            } else {
                add({"--ro-bind", "/dev/null", path});
            }
        }
        // Last, as the mount points inside them had to be made first.
        for (const auto& path : made_empty) {
            add({"--remount-ro", path});
        }
        if (!policy.asks_for("inherit_env")) {
            add({"--clearenv"});
            const auto& env = object_at(request, "env");
            for (const auto& name : policy.passed_variables()) {
                if (env.contains(name)) {
                    add({"--setenv", name, text_at(env, name)});
                }
            }
        }
        add({"--", "/bin/sh", "-c", text_at(request, "command")});
        return {{"argv", to_array(argv)}};
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::SandboxOf<crashlab::Bubblewrap>);
