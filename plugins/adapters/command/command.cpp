#include <crashlab/adapter.hpp>
#include <filesystem>

namespace crashlab {
namespace {

/// Spells a path as the keys of `files` do.
std::string normal_spelling(const std::string& word) {
    auto spelling = std::filesystem::path(word).lexically_normal().string();
    if (spelling.ends_with('/')) {
        spelling.pop_back();
    }
    return spelling;
}

bool is_python(const std::string& word) {
    return std::filesystem::path(word).filename().string().starts_with("python");
}

/// Python's `-m`, which may follow other one-letter options, as in `-um`.
bool is_module_option(std::string_view word) {
    return word.starts_with('-') && word.ends_with('m') && word.find_first_not_of("bBdEiOPqsSuv", 1) == word.size() - 1;
}

struct Command {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["command"],
        "properties": {
            "command": {
                "description": "The program and its arguments. One that names a listed file becomes its path in the box.",
                "type": "array", "minItems": 1, "items": {"type": "string"}
            }
        }
    })";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        const auto words = texts_at(object_at(request, "settings"), "command");
        const auto& files = object_at(request, "files");
        if (words.at(0).empty()) {
            throw invalid("the program's name is empty", "/command/0");
        }
        json::array argv;
        json::object env;
        bool runs_python = false;
        bool names_module = false;
        for (const auto& word : words) {
            if (word.find('\0') != std::string::npos) {
                throw invalid("an argument cannot hold a NUL character", "/command" + pointer_to(argv.size()));
            }
            const auto spelling = normal_spelling(word);
            argv.emplace_back(names_module || spelling == "." ? word : text_at(files, spelling, word));
            names_module = runs_python ? is_module_option(word) : word == "-m";
            if (runs_python && names_module) {
                env["PYTHONPATH"] = "/opt/agent";
            }
            runs_python = runs_python || is_python(word);
        }
        return {{"argv", std::move(argv)}, {"env", std::move(env)}};
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AdapterOf<crashlab::Command>);
