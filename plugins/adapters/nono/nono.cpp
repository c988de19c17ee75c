#include <crashlab/sandbox.hpp>

namespace crashlab {
namespace {

json::object filesystem_rules(const Policy& policy, const json::object& request) {
    auto readable = policy.system_paths();
    if (!policy.reads_only_grants()) {
        // It refuses to grant `/`, as its own state lies beneath that. It opens /proc by itself.
        readable.insert(readable.end(), {text_at(request, "root"), "/tmp", "/dev", "/sys"});
    }
    std::ranges::copy(policy.texts("read_allows"), std::back_inserter(readable));
    json::array directories;
    json::array files;
    for (const auto& path : policy.texts("writable_roots")) {
        (text_at(policy.place(path), "kind") == "file" ? files : directories).emplace_back(path);
    }
    return {{"read", to_array(readable)},
            {"allow", directories},
            {"allow_file", files},
            {"write_file", json::array(1, "/dev/null")},
            {"unix_socket", policy.items("allow_unix_socket_paths")}};
}

json::object profile(const json::object& request) {
    const Policy policy(request);
    const bool has_ports = policy.asks_for("local_ports");
    json::object settings{
        {"meta", json::object{{"name", "contract"}}},
        // This group would make /tmp writable.
        {"groups", json::object{{"exclude", json::array(1, "system_write_linux")}}},
        {"filesystem", filesystem_rules(policy, request)},
        {"network", json::object{{"block", !policy.asks_for("allow_domains")},
                                 {"allow_domain", policy.items("allow_domains")},
                                 {"connect_port", policy.items("local_ports")}}},
        {"linux", json::object{{"af_unix_mediation", "pathname"},
                               {"isolate", json::object{{"network", !has_ports}, {"ipc", true}, {"uts", true}}}}}};
    if (!policy.asks_for("inherit_env")) {
        settings["environment"] = json::object{{"allow_vars", to_array(policy.passed_variables())}};
    }
    return settings;
}

struct Nono {
    static constexpr const char* description = R"({
        "program": "nono", "install": "cargo install nono-cli", "license": "Apache-2.0", "requires": ["landlock-net"],
        "refusal": {"exit": [1], "stderr": "Refusing to grant"}
    })";

    static json::object check(const json::object& request) {
        const Policy policy(request);
        const char* only_grants = "Landlock cannot take back a part of what it grants";
        return {
            {"unsupported", policy.remarks({{"read_denies", only_grants},
                                            {"write_denies", only_grants},
                                            {"glob_read_denies", only_grants},
                                            {"glob_denies", only_grants},
                                            {"materialize_absent_handoff", only_grants},
                                            {"isolate_pids", "it makes no PID namespace"},
                                            {"max_processes", "its cap needs a cgroup, which the box does not give"},
                                            {"masked_env", "the adapter does not set up its credential proxy"},
                                            {"broker", "it has none"}})},
            {"notes", policy.remarks({{"local_ports", "the port is open at any address, in the shared network"},
                                      {"harden_syscalls", "its filter is always on"}})}};
    }

    static json::object wrap(const json::object& request) {
        const auto file = text_at(request, "scratch") + "/profile.json";
        return {{"argv", json::array{request.at("program"), "--silent", "run", "--profile", file, "--", "/bin/sh", "-c",
                                     request.at("command")}},
                {"env", json::object{{"NONO_NO_UPDATE_CHECK", "1"}}},
                {"files", json::object{{file, json::serialize(profile(request))}}}};
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::SandboxOf<crashlab::Nono>);
