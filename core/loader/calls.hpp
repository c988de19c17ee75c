#pragma once

#include <crashlab/abi/plugin.h>

#include <crashlab/boundary.hpp>
#include <functional>

// How the host calls a plugin. Whatever the plugin does wrong becomes a failure that names its file, and so is never
// scored against the agent.
namespace crashlab {

/// "the plugin FILE " and the rest of that sentence.
Problem misbehaved(const crashlab_plugin& plugin, const std::string& what_it_did);

/// What is being handled, in words. Call it from a `catch`.
std::string describe_exception();

/// Gives what the sink got. A refusal is thrown as the plugin gave it.
std::string call_plugin(const crashlab_plugin& plugin, const std::function<crashlab_status(crashlab_sink)>& call);

/// Parses a document of the plugin's, and holds it to the shape of that name in answers.schema.json.
json::value read_answer(std::string_view shape, const crashlab_plugin& plugin, std::string_view text);

/// Calls `function(arguments..., sink)`.
template <typename Function, typename... Arguments>
std::string ask_plugin(const crashlab_plugin& plugin, Function function, Arguments... arguments) {
    return call_plugin(plugin, [&](crashlab_sink sink) { return function(arguments..., sink); });
}

/// The same, for an answer that is an object of a known shape.
template <typename Function, typename... Arguments>
json::object ask_for(std::string_view shape, const crashlab_plugin& plugin, Function function, Arguments... arguments) {
    return std::move(read_answer(shape, plugin, ask_plugin(plugin, function, arguments...)).as_object());
}

/// Refuses a schema that is not JSON, or that uses what the host does not know.
json::value read_schema(const crashlab_plugin& plugin, const char* schema);

/// Calls `work(parsed schema)`. The schema is looked at closely only if that fails.
template <typename Work>
auto with_schema(const crashlab_plugin& plugin, const char* schema, Work work) {
    try {
        return work(parse_json(schema));
    } catch (const std::exception& error) {
        read_schema(plugin, schema);
        throw misbehaved(plugin, std::string("gave a schema that cannot be applied: ") + error.what());
    }
}

/// For a call that has no status to give.
void tell_plugin(const crashlab_plugin& plugin, const std::function<void()>& call);

/// Null if the plugin does not offer the interface.
const void* find_table(const crashlab_plugin& plugin, const char* interface);

} // namespace crashlab
