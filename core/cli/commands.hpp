#pragma once

#include "core/scenario/source.hpp"

// One function for each verb. Each gives the exit code, and throws for bad input.
namespace crashlab {

class Backend;

struct Arguments {
    std::string verb;
    std::vector<std::string> paths;
    std::vector<std::string> filters;
    ScenarioOptions scenario;
    std::string output;
    std::string resume;
    std::string junit;
    std::string html;
    std::vector<std::string> baseline;
    // An empty one, as from an unset variable, is a mistake, and must not turn its check off.
    std::optional<std::string> judge_under;
    std::optional<std::string> signing_key;
    std::optional<std::string> public_key;
    /// Set once the command line is parsed.
    std::shared_ptr<Backend> backend;
    /// "text", "json", or empty to go by where stdout leads.
    std::string format;
    std::size_t repeat = 1;
    std::size_t jobs = 0;
    /// `{index, count}`, counted from 1, or empty.
    json::object shard;
    json::object workflow_options;
    bool fail_fast = false;
    bool skip = false;
    bool verify_artifacts = false;

    [[nodiscard]] bool wants_text() const;
};

int run_test(const Arguments& arguments);
int run_workflow_command(const Arguments& arguments);
int run_plugin_command(const Arguments& arguments);
int run_report(const Arguments& arguments);
int run_validate(const Arguments& arguments);
int run_schema(const Arguments& arguments);
int run_examples(const Arguments& arguments);
int run_describe_agent(const Arguments& arguments);
int run_prepare(const Arguments& arguments);
int run_gc(const Arguments& arguments);

} // namespace crashlab
