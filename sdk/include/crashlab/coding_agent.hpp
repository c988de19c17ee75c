#pragma once

#include <crashlab/adapter.hpp>
#include <crashlab/text.hpp>
#include <map>

// What the adapters for coding agents' command lines share. `request` is the one that `plan` gets.
namespace crashlab {

/// Refuses a scenario that has not exactly one model, and gives its URL.
inline std::string require_model(const json::object& request) {
    std::vector<std::string> hosts;
    for (const auto& fixture : array_at(request, "fixtures")) {
        if (text_at(fixture.as_object(), "use") == "model") {
            hosts.push_back(text_at(fixture.as_object(), "host"));
        }
    }
    if (hosts.size() != 1) {
        throw invalid(R"(this agent needs one fixture with use = "model", and the scenario has )" +
                          (hosts.empty() ? "none" : std::to_string(hosts.size())),
                      "/adapter");
    }
    return "http://" + hosts.front();
}

/// By the fixture's name.
inline std::map<std::string, std::string> mcp_urls(const json::object& request) {
    std::map<std::string, std::string> urls;
    for (const auto& fixture : array_at(request, "fixtures")) {
        if (const auto& server = object_at(object_at(fixture.as_object(), "describe"), "mcp"); !server.empty()) {
            urls[text_at(fixture.as_object(), "name")] = text_at(server, "url");
        }
    }
    return urls;
}

/// The value at a JSON Pointer in a workspace file that `plan` asked to `read`, or null.
inline json::value workspace_setting(const json::object& request, std::string_view path, std::string_view pointer) {
    const auto* document = object_at(request, "workspace").if_contains(path);
    boost::system::error_code absent;
    const auto* value = document != nullptr ? document->find_pointer(pointer, absent) : nullptr;
    return value != nullptr ? *value : json::value();
}

/// `source` is the workspace's file that chose the mode, if one did.
inline json::object permission_label(const std::string& mode, const std::string& source, const std::string& note) {
    return {{"name", "permission_mode"},
            {"value", mode},
            {"note", source.empty() ? note : "It is set in " + source + ". " + note}};
}

inline std::string install_advice(const std::string& npm_package) {
    return "run `npm install " + npm_package +
           "`, and list that node_modules (or npm's global prefix) in the agent's runtime, with Node's own prefix if "
           "that is outside /usr";
}

/// Ends a command line with the scenario's `args` and `prompt`. An argument that `is_reserved`
/// would make the stated permissions untrue, so it is refused, and the user is sent to the keys in `instead`.
inline json::array finish_command(std::vector<std::string> argv, const json::object& request,
                                  bool (*is_reserved)(std::string_view), std::string_view instead) {
    const auto& settings = object_at(request, "settings");
    const auto add = [&](const std::string& word, const std::string& pointer) {
        if (word.find('\0') != std::string::npos) {
            throw invalid("cannot hold a NUL character", pointer);
        }
        argv.push_back(word);
    };
    const auto args = texts_at(settings, "args");
    for (std::size_t index = 0; index < args.size(); ++index) {
        const auto pointer = "/args" + pointer_to(index);
        if (is_reserved(args[index])) {
            throw invalid(quote(args[index]) + " changes the permissions that the report states; use " +
                              std::string(instead),
                          pointer);
        }
        add(text_at(object_at(request, "files"), args[index], args[index]), pointer);
    }
    argv.emplace_back("--");
    add(text_at(settings, "prompt"), "/prompt");
    return to_array(argv);
}

} // namespace crashlab
