#pragma once

#include <functional>
#include <map>
#include <set>

#include "matching.hpp"
#include "recipe.hpp"

// What the parts of `derive_recipe` share.
namespace crashlab::prove {

/// One of the app's own programs, less its comment lines.
struct Code {
    std::string path;
    std::string text;
};

/// How the code reads an environment variable.
struct Variable {
    /// The code has a value of its own to fall back on.
    bool optional = false;
    /// It stops without one.
    bool required = false;
    /// That value, if it is a literal, or else the one in an example env file.
    std::string sample;
};

struct Derivation {
    explicit Derivation(const AppFiles& files) : app(files) {}

    /// Reads the files that match, but not tests or what is served to browsers.
    void read_code(const std::string& pattern);
    void add_variable(std::string_view name, const Variable& use);
    [[nodiscard]] bool code_has(const std::string& pattern) const;
    /// The first group of the first match in any file.
    [[nodiscard]] std::string find_in_code(const std::string& pattern) const;
    /// Adds the programs that are named as migrations and seeds are, and that nothing else runs.
    void add_set_up_programs(const std::function<bool(const Code&)>& is_imported,
                             const std::function<std::string(const Code&)>& command_for);
    /// The number behind the argument that the code in `file` gives its server as a port.
    [[nodiscard]] std::string find_port(std::string_view argument, const std::string& file) const;
    [[nodiscard]] bool reads_port() const;

    const AppFiles& app;
    std::vector<Code> code;
    std::map<std::string, Variable> variables;
    /// The packages that the manifest lists, and those that the code imports.
    std::set<std::string> listed;
    std::set<std::string> imported;

    std::string start;
    /// Empty if it is not known.
    std::string port;
    /// Shell commands.
    std::string migrate;
    std::string seed;
    json::object env;
    std::vector<std::string> notes;
};

/// The names of scripts and commands that make tables, and of those that fill them.
bool names_migration(std::string_view name);
bool names_seed(std::string_view name);
bool is_set_up_program(const fs::path& path);

/// The `web` command of the app's Procfile.
std::string procfile_command(const AppFiles& app);

void derive_node(Derivation& derivation);
void derive_python(Derivation& derivation);
/// Gives the recipe's `data_store`, and sets the variables that lead to it.
json::object derive_store(Derivation& derivation);

} // namespace crashlab::prove
