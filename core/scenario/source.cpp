#include "core/scenario/source.hpp"
#include "core/scenario/pack.hpp"

#include "core/base/defaults.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/loader.hpp"
#include "core/scenario/agent_definition.hpp"

namespace crashlab {
namespace {

/// The line of the setting, or of the nearest thing round it that was written.
unsigned line_of(const Source& source, std::string pointer) {
    while (!pointer.empty() && !source.lines.contains(pointer)) {
        pointer.erase(pointer.rfind('/'));
    }
    return pointer.empty() ? static_cast<unsigned>(!source.translation && !source.generated) : source.lines.at(pointer);
}

std::string spell_key(std::string_view pointer) {
    std::string key;
    for (const auto step : split(pointer, '/')) {
        if (step.empty()) {
            continue;
        }
        if (step.find_first_not_of("0123456789") == std::string_view::npos) {
            key.append("[").append(step).append("]");
            continue;
        }
        key += key.empty() ? "" : ".";
        for (std::size_t index = 0; index < step.size(); ++index) {
            key += step[index] != '~' ? step[index] : step.substr(++index).starts_with('1') ? '/' : '~';
        }
    }
    return key;
}

std::vector<ScenarioError::Issue> locate(const Source& source, const std::vector<SchemaIssue>& issues) {
    std::vector<ScenarioError::Issue> located;
    for (const auto& issue : issues) {
        const auto key = spell_key(issue.pointer);
        if (std::ranges::count(located, key, &ScenarioError::Issue::key) == 0) {
            located.push_back({source.name, line_of(source, issue.pointer), key, issue.message});
        }
    }
    std::ranges::stable_sort(located, {}, &ScenarioError::Issue::line);
    return located;
}

void translate(Source& source, const ScenarioOptions& options, bool any_document) {
    json::object request{{"path", source.path.string()}, {"any_document", any_document}};
    if (!options.agent.empty()) {
        request["agent"] = options.agent;
    }
    if (!options.reference_variant.empty()) {
        request["reference_variant"] = options.reference_variant;
    }
    const auto format = load_scenario_format(defaults::format);
    auto translation = ask_for("translation", *format.entry, format->read_scenario, bytes(json::serialize(request)));
    source.id = text_at(translation, "id");
    source.document = object_at(translation, "document");
    if (const auto directory = text_at(translation, "agent_directory"); !directory.empty()) {
        source.agent_directory = directory;
    }
    source.translation = std::move(translation);
}

/// Swaps the program, and keeps what the scenario says about running it.
void replace_agent(Source& source, const std::string& definition) {
    const auto given = read_agent_definition(definition);
    auto agent = object_at(given, "agent");
    if (const auto* written = source.document["agent"].if_object()) {
        for (const auto* key : {"env", "runtime", "image", "restarts", "port", "ready", "success", "failure"}) {
            if (const auto* value = written->if_contains(key)) {
                agent[key] = *value;
            }
        }
    }
    source.document["agent"] = std::move(agent);
    source.agent_directory = text_at(given, "agent_directory");
}

} // namespace

std::string ScenarioError::Issue::message() const {
    return file + (line > 0 ? ":" + std::to_string(line) : "") + ": " + (key.empty() ? "" : key + ": ") + cause;
}

ScenarioError::ScenarioError(std::vector<Issue> issues)
    : std::runtime_error(issues.at(0).message()), issues_(std::move(issues)) {}

ScenarioError::ScenarioError(const Source& source, const std::vector<SchemaIssue>& issues)
    : ScenarioError(locate(source, issues)) {}

Source read_source(const std::string& name, const fs::path& path, const ScenarioOptions& options, bool any_document) {
    Source source{.name = name, .path = path, .id = to_utf8(path.stem().string())};
    if (!equals_ignoring_case(path.extension().native(), ".toml")) {
        translate(source, options, any_document);
        return source;
    }
    if (path.filename() == pack_manifest) {
        throw ScenarioError(
            {{name, 0, "", "this is a pack's manifest; name its directory, or a scenario that uses it"}});
    }
    parse_toml(read_file(path, max_scenario_bytes), source);
    if (!options.agent.empty()) {
        replace_agent(source, options.agent);
    }
    if (!options.reference_variant.empty()) {
        throw ScenarioError({{name, 0, "", "--reference-variant is for JSON scenarios; here, set variant in [agent]"}});
    }
    return source;
}

} // namespace crashlab
