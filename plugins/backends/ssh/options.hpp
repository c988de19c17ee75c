#pragma once

#include <crashlab/problem.hpp>

/// The options that the backend and `lease` share, as members of a JSON array.
#define CRASHLAB_SSH_OPTIONS                                                                                           \
    R"({"name": "host", "type": "texts", "env": "CRASHLAB_SSH_HOSTS",)"                                                \
    R"( "help": "A host as ssh takes it; may be repeated"},)"                                                          \
    R"({"name": "ssh-config", "type": "text", "env": "CRASHLAB_SSH_CONFIG",)"                                          \
    R"( "help": "The configuration file for ssh, as its -F"})"

namespace crashlab::ssh {

/// Gives `parse(value)`, and names the option in what that throws.
template <typename Parse>
auto parse_option(const json::object& options, const std::string& name, std::string_view fallback, Parse parse) {
    try {
        return parse(json::value(text_at(options, name, fallback)));
    } catch (const Problem& problem) {
        throw invalid("--" + name + ": " + problem.what());
    }
}

} // namespace crashlab::ssh
