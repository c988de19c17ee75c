#include "subject.hpp"

#include <dlfcn.h>
#include <glob.h>

#include <crashlab/file_hash.hpp>
#include <set>

#include "embedded/answers_schema.hpp"

namespace crashlab::contracts {
namespace {

bool is_program(const fs::path& path) {
    return ::access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path);
}

/// Empty if there is none.
fs::path find_program(const std::string& wanted) {
    if (wanted.find('/') != std::string::npos) {
        return is_program(wanted) ? fs::absolute(wanted) : fs::path();
    }
    const char* path = ::secure_getenv("PATH");
    for (const auto directory : split(path != nullptr ? path : system_search_path, ':')) {
        if (directory.starts_with('/') && is_program(fs::path(directory) / wanted)) {
            return fs::path(directory) / wanted;
        }
    }
    return {};
}

/// The first file that a pattern finds from the script's directory, or else the script.
std::string prefer_native(const fs::path& script, const std::vector<std::string>& patterns) {
    std::string directory;
    for (const char letter : script.parent_path().string()) {
        directory.append(letter == '/' ? "" : "\\").append(1, letter);
    }
    for (const auto& pattern : patterns) {
        glob_t found{};
        const std::unique_ptr<glob_t, void (*)(glob_t*)> owned(&found, ::globfree);
        if (::glob((directory + "/" + pattern).c_str(), 0, nullptr, &found) == 0) {
            return fs::canonical(found.gl_pathv[0]);
        }
    }
    return script;
}

/// Every box shows these.
bool is_system(const fs::path& path) {
    const auto holds = [&](const char* top) { return is_within(path, top); };
    return std::ranges::any_of(std::array{"/usr", "/bin", "/sbin"}, holds) && !holds("/usr/src") &&
           !holds("/usr/local/src");
}

/// The outermost `node_modules` above a program, which holds all that it imports, or else its own directory.
fs::path home_of(const fs::path& program) {
    fs::path above;
    for (const auto& name : program.parent_path()) {
        if ((above /= name).filename() == "node_modules") {
            break;
        }
    }
    return above;
}

/// A script is little without its npm package, so that is hashed as `sha256sum` would list its files, in byte order.
std::string hash_artifact(const fs::path& program) {
    auto package = program.parent_path();
    while (package.has_relative_path() && !fs::exists(package / "package.json")) {
        package = package.parent_path();
    }
    if (home_of(package).filename() != "node_modules") {
        return file_sha256(program);
    }
    std::set<std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(package)) {
        if (entry.is_regular_file() && !entry.is_symlink()) {
            files.insert(entry.path().lexically_relative(package));
        }
    }
    Sha256 hash;
    for (const auto& file : files) {
        hash.add(file_sha256(package / file) + "  " + file + "\n");
    }
    return hash.hex();
}

const crashlab_sandbox* find_table(const std::string& name, const Desk& desk) {
    try {
        return &desk.plugin<crashlab_sandbox>(name, CRASHLAB_SANDBOX);
    } catch (const Problem& problem) {
        if (problem.status != CRASHLAB_INVALID) {
            throw;
        }
        const json::object known{{"names", desk.plugins_offering(CRASHLAB_SANDBOX)}};
        throw invalid("there is no sandbox " + quote(name) + "; there are " + join(texts_at(known, "names"), ", "));
    }
}

std::string library_of(const crashlab_sandbox* table) {
    Dl_info library{};
    ::dladdr(table, &library);
    return library.dli_fname;
}

/// Holds the answer to the shape that the host knows by that name, and names the plugin's file if it is at fault.
json::object ask_sandbox(const crashlab_sandbox* table, decltype(table->wrap) function, const std::string& shape,
                         const json::object& request) {
    static const auto shapes = parse_object(embedded::answers_schema).at("$defs");
    std::string cause;
    try {
        auto given = parse_object(ask(function, bytes(json::serialize(request))));
        for (const auto* member = given.begin(); member != given.end();) {
            member = member->value().is_null() ? given.erase(member) : member + 1;
        }
        const json::object schema{{"$defs", shapes}, {"$ref", "#/$defs/" + shape}};
        const auto issues = check_schema(json::serialize(schema), json::serialize(given));
        if (issues.empty()) {
            return given;
        }
        const auto pointer = text_at(issues[0].as_object(), "pointer");
        cause = (pointer.empty() ? "it" : pointer) + " " + text_at(issues[0].as_object(), "message");
    } catch (const Problem& problem) {
        if (problem.status == CRASHLAB_UNSUPPORTED) {
            throw;
        }
        cause = problem.what();
    } catch (const std::exception&) {
        cause = "it is not a JSON object";
    }
    throw failure("plugin_not_usable",
                  to_utf8("the plugin " + library_of(table) + " gave no usable " + shape + ": " + cause));
}

} // namespace

Subject::Subject(const std::string& choice, const Desk& desk)
    : name_(choice.substr(0, choice.find('='))), table_(find_table(name_, desk)),
      description_(parse_object(table_->description)) {
    const bool placed = choice.size() > name_.size();
    if (description_.contains("program")) {
        const auto wanted = placed ? choice.substr(name_.size() + 1) : text_at(description_, "program");
        program_ = locate(prefer_native(locate(wanted), texts_at(description_, "native")));
    } else if (placed) {
        throw invalid("the sandbox " + quote(name_) + " has no program to name");
    }
    for (const auto& helper : texts_at(description_, "helpers")) {
        const fs::path found = locate(helper);
        helpers_[helper] = found.native();
        if (!is_system(found)) {
            search_path_ += found.parent_path().native() + ":";
        }
    }
    search_path_ += system_search_path;
}

std::string Subject::locate(const std::string& wanted) {
    const auto found = find_program(wanted);
    if (found.empty()) {
        throw unsupported("sandbox_not_installed",
                          name_ + " needs the program " + quote(wanted) +
                              ", which was not found: " + text_at(description_, "install", "install it") +
                              ". --sandbox " + name_ + "=PROGRAM names a copy that is not on the PATH.");
    }
    const auto real = fs::canonical(found);
    const auto directory = home_of(real).native();
    if (const char* home = ::secure_getenv("HOME");
        home != nullptr && !is_system(real) && is_within(fs::weakly_canonical(home), directory)) {
        throw invalid("to show " + quote(real.native()) +
                      " the box would show your home; give it a directory of its own");
    }
    if (!is_system(real) && std::ranges::count(directories_, directory) == 0) {
        directories_.push_back(directory);
    }
    return real;
}

json::object Subject::fingerprint() const {
    json::object found{{"adapter_sha256", file_sha256(fs::canonical(library_of(table_)))}};
    if (!program_.empty()) {
        found["program"] = to_utf8(program_);
        found["artifact_sha256"] = hash_artifact(program_);
        found["license"] = text_at(description_, "license");
    }
    json::object helpers;
    for (const auto& helper : helpers_) {
        helpers[helper.key()] = file_sha256(text_of(helper.value()));
    }
    found["helpers_sha256"] = helpers;
    return found;
}

json::object Subject::check(const json::object& request) const {
    return ask_sandbox(table_, table_->check, "list of gaps", request);
}

json::object Subject::wrap(const json::object& request) const {
    return ask_sandbox(table_, table_->wrap, "wrapping", request);
}

} // namespace crashlab::contracts
