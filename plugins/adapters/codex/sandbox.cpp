#include "sandbox.hpp"

namespace crashlab {
namespace {

/// JSON's strings, booleans and arrays of them are TOML too.
std::string toml_table(std::string_view name, const json::object& members) {
    auto text = "[" + std::string(name) + "]\n";
    for (const auto& member : members) {
        text += json::serialize(member.key()) + " = " + json::serialize(member.value()) + "\n";
    }
    return text;
}

json::object access_by_path(const Policy& policy, const json::object& request) {
    json::object access{{policy.reads_only_grants() ? ":minimal" : ":root", "read"}};
    if (policy.reads_only_grants()) {
        for (const auto& path : texts_at(request, "installed")) {
            access[path] = "read";
        }
    }
    for (const auto& [key, level] : {std::pair{"read_allows", "read"},
                                     {"writable_roots", "write"},
                                     {"write_denies", "read"},
                                     {"read_denies", "deny"},
                                     {"glob_read_denies", "deny"}}) {
        for (const auto& path : policy.texts(key)) {
            access[path] = level;
        }
    }
    for (const auto& deny : policy.items("glob_denies")) {
        access[text_of(deny.at("pattern"))] = "deny";
    }
    return access;
}

std::string configuration(const json::object& request) {
    const Policy policy(request);
    const bool online = policy.asks_for("allow_domains");
    json::object domains;
    for (const auto& name : policy.texts("allow_domains")) {
        domains[name] = "allow";
    }
    json::object variables{{"inherit", "all"}, {"ignore_default_excludes", true}};
    if (!policy.asks_for("inherit_env")) {
        variables["include_only"] = to_array(policy.passed_variables());
    }
    // Without the proxy, `enabled` would open the whole network.
    return toml_table("features", {{"network_proxy", online}}) + toml_table("shell_environment_policy", variables) +
           toml_table("permissions.contract.filesystem", access_by_path(policy, request)) +
           toml_table("permissions.contract.network", {{"enabled", online}}) +
           toml_table("permissions.contract.network.domains", domains);
}

} // namespace

json::object CodexSandbox::check(const json::object& request) {
    const Policy policy(request);
    auto gaps = policy.remarks({{"local_ports", "its rules name hosts, and no ports"},
                                {"allow_unix_socket_paths", "on Linux, its filter refuses every Unix socket"},
                                {"max_processes", "it has no cap on processes"},
                                {"materialize_absent_handoff", "it guards a fixed list of paths, with no setting"},
                                {"masked_env", "its profiles have no stand-ins for variables"},
                                {"broker", "it has none"}});
    if (policy.denies_only_writing_by_pattern()) {
        gaps.emplace_back("glob_denies: a pattern cannot deny writing alone");
    }
    return {{"unsupported", gaps},
            {"notes", policy.remarks({{"allow_domains", "through its experimental network_proxy"},
                                      {"harden_syscalls", "its filter is always on"}})}};
}

json::object CodexSandbox::wrap(const json::object& request) {
    const auto home = text_at(request, "scratch");
    return {{"argv", json::array{request.at("program"), "sandbox", "--permission-profile", "contract", "--", "/bin/sh",
                                 "-c", request.at("command")}},
            {"env", json::object{{"CODEX_HOME", home}}},
            {"files", json::object{{home + "/config.toml", configuration(request)}}}};
}

} // namespace crashlab
