#pragma once

#include <crashlab/adapter.hpp>
#include <crashlab/text.hpp>
#include <map>

// What the adapters for coding agents' command lines share. `request` is the one that `plan` gets.
namespace crashlab {

/// Their prompts and listings show the local time, and a recording must replay anywhere.
inline constexpr const char* time_zone = "UTC";

struct ModelFixture {
    std::string url;
    /// Live or replayed, and not a script.
    bool is_real = false;
};

/// Refuses a scenario that has not exactly one model.
inline ModelFixture require_model(const json::object& request) {
    std::vector<ModelFixture> models;
    for (const auto& fixture : array_at(request, "fixtures")) {
        if (text_at(fixture.as_object(), "use") == "model") {
            models.push_back({"http://" + text_at(fixture.as_object(), "host"),
                              flag_at(object_at(fixture.as_object(), "describe"), "real_model")});
        }
    }
    if (models.size() != 1) {
        throw invalid(R"(this agent needs one fixture with use = "model", and the scenario has )" +
                          (models.empty() ? "none" : std::to_string(models.size())),
                      "/adapter");
    }
    return models.front();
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

/// A sandbox makes what it mounts over and removes it again, which the watch would take for changes. So the
/// workspace starts with these. Spaces part the paths, and a slash ends a directory's.
inline json::array placeholders(std::string_view paths) {
    json::array entries;
    for (const auto path : split(paths, ' ')) {
        entries.push_back(path.ends_with('/')
                              ? json::object{{"path", path.substr(0, path.size() - 1)}, {"directory", true}}
                              : json::object{{"path", path}, {"text", path.ends_with(".json") ? "{}" : ""}});
    }
    return entries;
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
