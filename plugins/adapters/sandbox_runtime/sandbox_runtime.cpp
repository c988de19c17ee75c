#include <crashlab/sandbox.hpp>
#include <crashlab/system.hpp>

namespace crashlab {
namespace {

json::object filesystem_settings(const Policy& policy) {
    auto hidden = policy.items("read_denies");
    auto shown = policy.items("read_allows");
    std::ranges::copy(policy.items("glob_read_denies"), std::back_inserter(hidden));
    for (const auto& deny : policy.items("glob_denies")) {
        hidden.push_back(deny.at("pattern"));
    }
    if (policy.reads_only_grants()) {
        hidden.emplace_back("/");
        std::ranges::copy(to_array(policy.system_paths()), std::back_inserter(shown));
        std::ranges::copy(policy.items("writable_roots"), std::back_inserter(shown));
    }
    return {{"allowWrite", policy.items("writable_roots")},
            {"denyWrite", policy.items("write_denies")},
            {"denyRead", hidden},
            {"allowRead", shown}};
}

json::object all_settings(const Policy& policy, const json::object& request) {
    auto hosts = policy.items("allow_domains");
    for (const auto& port : policy.items("local_ports")) {
        hosts.emplace_back("127.0.0.1:" + json::serialize(port));
    }
    json::object settings{{"filesystem", filesystem_settings(policy)},
                          {"network", json::object{{"allowedDomains", hosts}, {"deniedDomains", json::array()}}}};
    if (policy.asks_for("masked_env")) {
        json::array variables;
        for (const auto& masked : array_at(request, "masked_env")) {
            json::object variable{{"name", masked.at("name")}, {"mode", "mask"}};
            if (const auto* places = masked.as_object().if_contains("inject_hosts")) {
                variable["injectHosts"] = *places;
            }
            variables.push_back(variable);
        }
        settings["credentials"] = json::object{{"envVars", variables}};
        settings["network"].as_object()["tlsTerminate"] = json::object();
    }
    return settings;
}

struct SandboxRuntime {
    static constexpr const char* description = R"({
        "program": "srt", "helpers": ["node", "bwrap", "rg", "socat"], "license": "Apache-2.0",
        "install": "npm install -g @anthropic-ai/sandbox-runtime, and apt-get install bubblewrap ripgrep socat",
        "refusal": {"exit": [1], "stderr": "Refusing to run"}
    })";

    static json::object check(const json::object& request) {
        const Policy policy(request);
        auto gaps =
            policy.remarks({{"env_passthrough", "it withholds variables by name, and has no list of those to pass"},
                            {"allow_unix_socket_paths", "on Linux, Unix sockets are all allowed or all refused"},
                            {"max_processes", "it has no cap on processes"},
                            {"broker", "it has none"}});
        if (policy.denies_only_writing_by_pattern()) {
            gaps.emplace_back("glob_denies: on Linux, only reading can be denied by a pattern");
        }
        return {{"unsupported", gaps},
                {"notes", policy.remarks({{"local_ports", "reached through its proxy, so NO_PROXY is emptied"},
                                          {"harden_syscalls", "its filter is always on"},
                                          {"materialize_absent_handoff", "always on, for its own list of paths"}})}};
    }

    static json::object wrap(const json::object& request) {
        const Policy policy(request);
        const auto file = text_at(request, "scratch") + "/settings.json";
        // It gives the command to bash, and contracts are written for sh.
        const auto command = std::string(policy.asks_for("local_ports") ? "NO_PROXY= no_proxy= " : "") +
                             "exec /bin/sh -c " + shell_word(text_at(request, "command"));
        return {{"argv", json::array{request.at("program"), "--settings", file, "-c", command}},
                {"files", json::object{{file, json::serialize(all_settings(policy, request))}}}};
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::SandboxOf<crashlab::SandboxRuntime>);
