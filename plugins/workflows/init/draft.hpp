#pragma once

#include "program.hpp"
#include "routes.hpp"

namespace crashlab::init {

/// The names of the fixtures that the agent is watched with.
inline constexpr const char* observer_name = "anywhere";
inline constexpr const char* model_name = "llm";

/// What one run of the agent showed.
struct Sighting {
    /// What it was told.
    Answers answers;
    bool succeeded = false;
    std::map<std::string, Service> services_by_host;
    bool asks_model = false;
    std::set<std::string> unreachable;
};

/// The scenario in which the agent is watched.
json::object watching_scenario(const Program& program, const Answers& answers);

struct Draft {
    bool checks_writes = false;
    /// Commented TOML.
    std::string text;
    std::vector<std::string> points;
};

/// `arguments` are those with which `explore` is to be given the file.
Draft write_scenario(const std::string& arguments, const Program& program, const Sighting& sighting);

} // namespace crashlab::init
