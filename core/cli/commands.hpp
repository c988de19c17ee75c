#pragma once

#include "core/scenario/source.hpp"

// One function for each verb. Each gives the exit code, and throws for bad input.
namespace crashlab {

struct Arguments {
    std::vector<std::string> paths;
    ScenarioOptions scenario;
    std::string output;
    std::string backend;
    /// "text", "json", or empty to go by where stdout leads.
    std::string format;
    std::size_t repeat = 1;
    std::size_t jobs = 0;
    bool skip = false;
    bool verify_artifacts = false;

    [[nodiscard]] bool wants_text() const;
};

int run_test(const Arguments& arguments);
int run_report(const Arguments& arguments);
int run_validate(const Arguments& arguments);
int run_examples(const Arguments& arguments);
int run_describe_agent(const Arguments& arguments);
int run_prepare(const Arguments& arguments);

} // namespace crashlab
