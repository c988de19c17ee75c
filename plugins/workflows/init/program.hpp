#pragma once

#include <crashlab/system.hpp>
#include <map>
#include <set>

#include "answers.hpp"

namespace crashlab::init {

/// What can be told of an agent from its files, without running it. Paths are relative to the current directory.
struct Program {
    std::vector<std::string> command;
    std::set<std::string> files;
    std::vector<std::string> runtime;
    std::string image;
    /// Data files that it names, as path = text, for its working directory.
    json::object workspace;
    /// True if some of those are too large to write into a scenario.
    bool needs_whole_directory = false;
    json::object env;
    /// For each variable that holds a service's URL, the fixture that should answer there.
    std::map<std::string, std::string> url_variables;
    /// Hosts with a port of their own, as in `localhost:8080`.
    std::set<std::string> hosts;
    /// With the fields that it seems to read from replies.
    Answers answers;
    /// Variables that point at a database or a queue.
    std::set<std::string> store_variables;
    /// What its Python files import from the runtime, at their top level.
    std::set<std::string> imports;
};

/// `env` is what the user gave, and wins over what is made up.
Program read_program(std::vector<std::string> command, json::object env);

/// Makes a fixture's name of any text.
std::string fixture_name(std::string_view text);

} // namespace crashlab::init
