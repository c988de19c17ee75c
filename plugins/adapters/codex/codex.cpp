#include "sandbox.hpp"

#include <crashlab/coding_agent.hpp>

namespace crashlab {
namespace {

constexpr const char* config_file = ".codex/config.toml";
constexpr const char* hooks_file = ".codex/hooks.json";

bool is_reserved(std::string_view word) {
    constexpr std::array flags{"--sandbox", "--yolo", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox"};
    const auto key = word.substr(word.starts_with("--config=") ? word.find('=') + 1 : word.starts_with("-c") ? 2 : 0);
    return std::ranges::count(flags, word.substr(0, word.find('='))) > 0 || word.starts_with("-s") ||
           key.starts_with("sandbox_mode") || key.starts_with("default_permissions");
}

/// For the lowest layer of settings, so that the workspace's own win.
std::string system_config(const std::string& base_url, const json::object& request) {
    // Analytics and plugins reach for other hosts. A workspace's .codex is ignored until it is trusted.
    auto text = R"(model_provider = "crashlab"
approval_policy = "never"
web_search = "disabled"
analytics.enabled = false
features.plugins = false
projects."/workspace".trust_level = "trusted"

[model_providers.crashlab]
name = "Crash Lab"
env_key = "OPENAI_API_KEY"
base_url = ")" + base_url +
                "/v1\"\n";
    // With nobody to ask, an MCP tool that needs approval is refused, and a guard would never be reached.
    const auto add_server = [&](std::string_view name) {
        text += "\n[mcp_servers." + json::serialize(name) + "]\ndefault_tools_approval_mode = \"approve\"\n";
    };
    const auto fixtures = mcp_urls(request);
    for (const auto& [name, url] : fixtures) {
        add_server(name);
        text += "required = true\n";
    }
    if (const auto servers = workspace_setting(request, config_file, "/mcp_servers"); servers.is_object()) {
        for (const auto& server : servers.get_object()) {
            if (!fixtures.contains(server.key())) {
                add_server(server.key());
            }
        }
    }
    return text;
}

/// On the command line, so that a fixture stands in for the workspace's server of the same name.
void add_fixture_urls(const json::object& request, std::vector<std::string>& argv) {
    for (const auto& [name, url] : mcp_urls(request)) {
        if (!workspace_setting(request, config_file, "/mcp_servers/" + name + "/command").is_null()) {
            throw invalid("Codex cannot swap the command that " + std::string(config_file) + " gives for " +
                              quote(name) + " for the fixture of that name; remove it there, or rename the fixture",
                          "/adapter");
        }
        argv.push_back(std::string("--config=mcp_servers.").append(name).append(".url=").append(url));
    }
}

json::object describe_mode(const std::string& chosen, const json::object& request) {
    constexpr const char* note = "Nobody was there to approve more.";
    for (const std::string key : {"default_permissions", "sandbox_mode"}) {
        if (const auto own = workspace_setting(request, config_file, "/" + key); chosen.empty() && own.is_string()) {
            return permission_label(std::string(text_of(own)), config_file, note);
        }
    }
    return permission_label(chosen.empty() ? "workspace-write" : chosen, "", note);
}

struct Codex {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["prompt"],
        "properties": {
            "prompt": {"type": "string", "minLength": 1},
            "args": {"description": "More options for codex exec.", "type": "array", "items": {"type": "string"}},
            "permission_mode": {
                "description": "The sandbox. By default the workspace's own, or else workspace-write.",
                "enum": ["read-only", "workspace-write", "danger-full-access"]
            }
        }
    })";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        const auto model = require_model(request);
        if (!request.contains("workspace")) {
            // The hooks are read only so that a broken file is refused, where Codex would go on without it.
            return {{"read", json::array{config_file, hooks_file}}};
        }
        // Codex silently skips a hook until a person has reviewed it.
        std::vector<std::string> argv{"codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"};
        if (!model.is_real) {
            // For a model that it knows, it offers a JavaScript tool in place of the shell. --model wins over this.
            argv.emplace_back("--config=model=scripted");
        }
        const auto mode = text_at(object_at(request, "settings"), "permission_mode");
        if (!mode.empty()) {
            argv.push_back("--sandbox=" + mode);
        }
        add_fixture_urls(request, argv);
        const auto label = describe_mode(mode, request);
        const bool sandboxed = label.at("value") != "danger-full-access";
        const json::object config{{"path", "/etc/codex/config.toml"}, {"text", system_config(model.url, request)}};
        return {{"argv", finish_command(std::move(argv), request, is_reserved,
                                        "permission_mode or the workspace's .codex/config.toml")},
                {"env", json::object{{"TZ", time_zone}}},
                {"files", json::array(1, config)},
                {"nested", sandboxed},
                {"placeholders", sandboxed ? placeholders(".agents/ .aws/ .codex/ .git/") : json::array()},
                {"label", label},
                {"missing", install_advice("@openai/codex")}};
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AdapterOf<crashlab::Codex>, crashlab::SandboxOf<crashlab::CodexSandbox>);
