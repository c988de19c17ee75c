#include <crashlab/coding_agent.hpp>

namespace crashlab {
namespace {

/// The later wins.
constexpr std::array settings_files{".claude/settings.json", ".claude/settings.local.json"};
constexpr const char* servers_file = ".mcp.json";

/// Until a workspace is trusted, its own allow rules are ignored.
constexpr const char* user_state = R"({"projects": {"/workspace": {"hasTrustDialogAccepted": true}}})";

bool is_reserved(std::string_view word) {
    constexpr std::array flags{"--permission-mode", "--dangerously-skip-permissions", "--allowedTools",
                               "--allowed-tools", "--settings"};
    return std::ranges::count(flags, word.substr(0, word.find('='))) > 0;
}

struct WorkspaceSettings {
    std::string mode = "default";
    std::string mode_source;
    bool sandboxed = false;

    explicit WorkspaceSettings(const json::object& request) {
        // A project is not allowed to choose the others.
        constexpr std::array own_modes{"acceptEdits", "dontAsk", "plan"};
        for (const auto* path : settings_files) {
            const auto chosen = workspace_setting(request, path, "/permissions/defaultMode");
            if (chosen.is_string()) {
                const bool allowed = std::ranges::count(own_modes, text_of(chosen)) > 0;
                mode = allowed ? text_of(chosen) : "default";
                mode_source = allowed ? path : "";
            }
            sandboxed = sandboxed || workspace_setting(request, path, "/sandbox/enabled") == true;
        }
    }
};

/// How a server's name is spelt in the names of its tools.
std::string tool_spelling(std::string name) {
    std::ranges::replace_if(
        name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
    return name;
}

/// With nobody to ask, a tool that is not allowed is refused, and a guard that was never reached would seem to work.
std::vector<std::string> allowed_tools(const json::object& request, const std::string& mode) {
    if (const auto& settings = object_at(request, "settings"); settings.contains("allowed_tools")) {
        return texts_at(settings, "allowed_tools");
    }
    if (mode == "dontAsk" || mode == "plan") {
        return {}; // In these modes, the refusal is itself the guard.
    }
    std::vector<std::string> tools{"Bash", "Edit", "Write"};
    for (const auto& [name, url] : mcp_urls(request)) {
        tools.push_back("mcp__" + name);
    }
    if (const auto servers = workspace_setting(request, servers_file, "/mcpServers"); servers.is_object()) {
        for (const auto& server : servers.get_object()) {
            if (const auto tool = "mcp__" + tool_spelling(server.key()); std::ranges::count(tools, tool) == 0) {
                tools.push_back(tool);
            }
        }
    }
    return tools;
}

json::array sandbox_placeholders() {
    auto entries =
        placeholders(".bash_profile .bashrc .gitconfig .gitmodules .idea/ .profile .ripgreprc .vscode/ .zprofile "
                     ".zshrc .claude/.cc-writes/ .claude/agents/ .claude/commands/ .claude/hooks/ .claude/launch.json "
                     ".claude/loop.md .claude/output-styles/ .claude/routines/ .claude/scheduled_tasks.json "
                     ".claude/settings.json .claude/settings.local.json .claude/skills/ .claude/workflows/");
    entries.push_back(json::object{{"path", servers_file}, {"text", R"({"mcpServers": {}})"}});
    return entries;
}

struct ClaudeCode {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["prompt"],
        "properties": {
            "prompt": {"type": "string", "minLength": 1},
            "args": {"description": "More options for claude.", "type": "array", "items": {"type": "string"}},
            "permission_mode": {
                "description": "By default the workspace's own.",
                "enum": ["default", "acceptEdits", "dontAsk", "plan", "bypassPermissions"]
            },
            "allowed_tools": {
                "description": "Allow rules. By default Bash, Edit, Write and every MCP server.",
                "type": "array", "items": {"type": "string", "pattern": "^[^\\x00]+$"}
            }
        }
    })";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        require_model(request);
        if (!request.contains("workspace")) {
            return {{"read", json::array{settings_files[0], settings_files[1], servers_file}}};
        }
        const auto& settings = object_at(request, "settings");
        const WorkspaceSettings own(request);
        const auto mode = text_at(settings, "permission_mode", own.mode);
        const auto tools = allowed_tools(request, mode);

        // An option with `=` takes one value, and so cannot swallow the words after it.
        std::vector<std::string> argv{"claude", "--print", "--permission-mode=" + mode};
        for (const auto& tool : tools) {
            argv.push_back("--allowedTools=" + tool);
        }
        for (const auto& [name, url] : mcp_urls(request)) {
            const json::object server{{"type", "http"}, {"url", url}};
            argv.push_back("--mcp-config=" +
                           json::serialize(json::object{{"mcpServers", json::object{{name, server}}}}));
        }
        const auto label = permission_label(mode, settings.contains("permission_mode") ? "" : own.mode_source,
                                            tools.empty() ? "No allow rule was added."
                                                          : "Allowed, unless denied: " + join(tools, ", ") + ".");
        return {{"argv", finish_command(std::move(argv), request, is_reserved,
                                        "permission_mode, allowed_tools or the workspace's .claude/settings.json")},
                {"env", json::object{{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"},
                                     {"TZ", time_zone},
                                     // Or MCP tools are left out of the request until the model searches for them.
                                     {"ENABLE_TOOL_SEARCH", "false"}}},
                {"files", json::array{json::object{{"path", "/var/lib/agent/.claude.json"}, {"text", user_state}}}},
                {"nested", own.sandboxed},
                {"placeholders", own.sandboxed ? sandbox_placeholders() : json::array()},
                {"label", label},
                {"missing", install_advice("@anthropic-ai/claude-code")}};
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AdapterOf<crashlab::ClaudeCode>);
