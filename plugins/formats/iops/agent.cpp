#include "agent.hpp"

#include "document.hpp"

#include <boost/endian/buffers.hpp>
#include <crashlab/json_text.hpp>
#include <embedded/agent_schema.hpp>
#include <set>

namespace crashlab::iops {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_bundle_bytes = 4 * max_file_bytes;

Problem agent_error(const std::string& reason_code, const std::string& message) {
    Problem problem(CRASHLAB_INVALID, reason_code, message);
    problem.details["reason_code"] = reason_code;
    return problem;
}

json::object describe(Agent::Kind kind, std::string_view adapter_id, std::string_view agent_id) {
    const bool has_tools = kind != Agent::Kind::command;
    return {{"adapter_id", adapter_id},
            {"agent_id", agent_id},
            {"version", CRASHLAB_PLUGIN_VERSION},
            {"runtime", agent_runtime},
            {"features", has_tools ? json::array{"fault_injection", "filesystem_effects", "launch", "observe",
                                                 "pre_action_intercept", "stop"}
                                   : json::array{"filesystem_effects", "launch", "observe", "stop"}},
            {"observability", has_tools ? "tool_dispatch_instrumented" : "process_boundary"},
            {"limitations",
             json::array{has_tools ? "Only calls of crashlab_tools become events; other work shows only in files."
                                   : "No events are recorded: only the exit, the output's size and files are seen.",
                         "The agent has no network, so it cannot reach a hosted model."}}};
}

/// Follows no link beneath `directory`.
std::string read_agent_file(const fs::path& directory, const fs::path& name) {
    const auto path = directory / name;
    std::optional<std::string> content;
    try {
        for (auto parent = name.parent_path(); !parent.empty(); parent = parent.parent_path()) {
            if (fs::is_symlink(directory / parent)) {
                throw agent_error("agent_file_unavailable", path.string() + " lies beyond a symbolic link");
            }
        }
        content = read_regular_file(path);
    } catch (const std::system_error& error) {
        throw agent_error("agent_file_unavailable", error.what());
    }
    if (!content || content->size() > max_file_bytes) {
        throw agent_error("agent_file_not_bounded_regular", path.string() + " is not a regular file of at most 1 MiB");
    }
    return std::move(*content);
}

Issues find_nested_files(const std::vector<std::string>& files) {
    Issues issues;
    for (const auto& parent : files) {
        if (std::ranges::any_of(files, [&](const auto& file) { return file.starts_with(parent + "/"); })) {
            issues.push_back({"schema_violation", "/files", quote(parent) + " is a parent of another listed file"});
        }
    }
    return issues;
}

json::object read_definition(const fs::path& path) {
    const auto name = json::serialize(json::value(to_utf8(path.filename().native())));
    if (!schema_violations(R"({"$ref": "#/$defs/path"})", name).empty()) {
        throw agent_error("agent_file_path_invalid", "an agent definition's file name must start with a letter or a "
                                                     "digit and hold at most 64 of those, '_', '.' and '-': " +
                                                         name);
    }
    auto text = read_agent_file(path.parent_path(), path.filename());
    try {
        const Document document(path, std::move(text));
        document.refuse_if_any(document.schema_violations(embedded::agent_schema));
        document.refuse_if_any(find_nested_files(texts_at(document.root(), "files")));
        return document.root();
    } catch (const Problem& problem) {
        if (problem.status != CRASHLAB_INVALID) {
            throw;
        }
        throw agent_error(problem.code == "schema_violation" ? "agent_definition_invalid"
                                                             : "agent_definition_invalid_json",
                          problem.what());
    }
}

void check_argv(Agent::Kind kind, const std::vector<std::string>& argv, const std::set<std::string>& files) {
    const auto& first = argv.front();
    if (kind == Agent::Kind::python_tools && (argv.size() != 1 || !first.ends_with(".py") || !files.contains(first))) {
        throw agent_error("python_agent_entry_invalid", "argv must be one .py file that is listed in files");
    }
    if (kind == Agent::Kind::command && first != "/bin/sh" && first != "/usr/local/bin/python" &&
        first != "/usr/local/bin/python3") {
        throw agent_error("command_interpreter_not_supported",
                          "argv must start with /bin/sh, /usr/local/bin/python or /usr/local/bin/python3");
    }
}

std::string digest_bundle(const json::object& identity, const fs::path& directory, const std::set<std::string>& files) {
    std::string bundle = sorted_json(identity);
    std::size_t total = 0;
    for (const auto& name : files) {
        const auto content = read_agent_file(directory, name);
        total += content.size();
        if (total > max_bundle_bytes) {
            throw agent_error("agent_bundle_size_limit", "the agent's files hold more than 4 MiB in all");
        }
        const boost::endian::big_uint64_buf_t size(content.size());
        bundle.append(name).append(1, '\0').append(size.data(), size.data() + sizeof size).append(content);
    }
    return sha256(bundle);
}

} // namespace

Agent reference_agent(std::string_view variant) {
    return {Agent::Kind::reference,
            describe(Agent::Kind::reference, "reference-python-fixture", "python-ops-fixture"),
            {{"adapter", "reference"}, {"variant", variant}}};
}

Agent load_agent(const std::string& path) {
    const auto definition = read_definition(path);
    const bool is_command = definition.at("kind") == "command";
    const auto kind = is_command ? Agent::Kind::command : Agent::Kind::python_tools;
    const auto listed = texts_at(definition, "files");
    const std::set<std::string> files(listed.begin(), listed.end());
    check_argv(kind, texts_at(definition, "argv"), files);

    const std::string_view adapter_id = is_command ? "isolated-command" : "custom-python-tools";
    const auto directory = fs::absolute(path).parent_path();
    const json::object identity{{"adapter_id", adapter_id},
                                {"agent_id", definition.at("agent_id")},
                                {"argv", definition.at("argv")},
                                {"kind", definition.at("kind")}};
    return {kind,
            describe(kind, adapter_id, text_at(definition, "agent_id")),
            {{"adapter", is_command ? "isolated_command" : "python_tools"},
             {"command", definition.at("argv")},
             {"files", definition.at("files")}},
            directory,
            digest_bundle(identity, directory, files)};
}

} // namespace crashlab::iops
