#pragma once

#include <crashlab/problem.hpp>
#include <optional>
#include <unordered_map>

#include "core/base/schema.hpp"
#include "core/base/system.hpp"

namespace crashlab {

/// What the command line adds to every scenario.
struct ScenarioOptions {
    std::string agent;
    std::string reference_variant;
    std::vector<std::string> allow_read;
};

/// A scenario as read from its file, not yet checked.
struct Source {
    /// As the user named it.
    std::string name;
    fs::path path;
    std::string id;
    json::object document;
    /// The line of each JSON Pointer into the document.
    std::unordered_map<std::string, unsigned> lines;
    /// Set when the agent's files are not relative to the scenario.
    std::optional<fs::path> agent_directory;
    /// What a format plugin gave beside the document.
    std::optional<json::object> translation;
    /// Made by a command, so there are no lines to point at.
    bool generated = false;
};

/// Mistakes in a scenario, each with its place.
class ScenarioError : public std::runtime_error {
  public:
    struct Issue {
        std::string file;
        /// 0 when there is none to give.
        unsigned line;
        /// Such as `assertions[0].path`.
        std::string key;
        std::string cause;

        [[nodiscard]] std::string message() const;
    };

    explicit ScenarioError(std::vector<Issue> issues);
    ScenarioError(const Source& source, const std::vector<SchemaIssue>& issues);

    [[nodiscard]] const std::vector<Issue>& issues() const { return issues_; }

  private:
    std::vector<Issue> issues_;
};

inline constexpr std::size_t max_scenario_bytes = std::size_t{4} << 20U;

/// Reads TOML itself, and has the format plugin translate anything else. With `any_document`, a file that the
/// plugin knows but that is no scenario gives a translation with only a `contract`.
Source read_source(const std::string& name, const fs::path& path, const ScenarioOptions& options,
                   bool any_document = false);

/// Fills in the document and its lines.
void parse_toml(std::string_view text, Source& source);

} // namespace crashlab
