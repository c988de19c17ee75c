#include "core/scenario/runtime.hpp"

#include <crashlab/text.hpp>

#include "core/scenario/runtime_node.hpp"
#include "core/scenario/runtime_python.hpp"

namespace crashlab {
namespace {

void add_programs(const fs::path& directory, Launch& launch) {
    for (const auto& programs : {directory, directory / "bin", directory / ".bin"}) {
        if (programs.filename().native().ends_with("bin") && fs::is_directory(programs)) {
            launch.env["PATH"] = programs.string() + ":" + text_at(launch.env, "PATH");
        }
    }
}

std::string expand_home(const std::string& written) {
    const char* home = ::secure_getenv("HOME");
    return home != nullptr && written.starts_with("~/") ? home + written.substr(1) : written;
}

void add_directory(const std::string& written, const ProjectFiles& project, Launch& launch) {
    if (const auto path = fs::weakly_canonical(project.directory() / written);
        is_system_path(path) && fs::is_directory(path)) {
        add_programs(path, launch);
        return;
    }
    const auto directory = project.resolve(written);
    if (!fs::is_directory(directory)) {
        throw invalid(quote(written) + " is not a directory; for a program, name the directory that holds it");
    }
    HostView view(project, launch);
    add_programs(directory, launch);
    if (is_within(project.directory(), directory)) {
        // This is the project itself, where git-ignored files are more likely secrets than packages.
        view.copy(directory);
        return;
    }
    view.mount(directory);
    add_python(directory, view);
    if (directory.filename() == "node_modules" || fs::path(written).filename() == "node_modules") {
        add_node_modules(directory, view);
    }
}

} // namespace

void add_runtime(const std::string& written, const ProjectFiles& project, Launch& launch) {
    try {
        add_directory(expand_home(written), project, launch);
    } catch (const std::system_error& error) {
        throw invalid("cannot use " + quote(written) + ": " + to_utf8(error.what()));
    }
}

void finish_runtime(const ProjectFiles& project, Launch& launch) {
    HostView view(project, launch);
    add_package_scope(view);
    for (auto& word : launch.argv) {
        const fs::path spelling = word;
        if (spelling.is_absolute() || !spelling.has_parent_path()) {
            continue;
        }
        // The last link stays: Python finds its virtualenv by the path that it was started under.
        std::error_code missing;
        const auto path = fs::canonical(project.directory() / spelling.parent_path(), missing) / spelling.filename();
        if (!missing && fs::exists(path, missing) &&
            (view.is_mounted(path) || (&word == launch.argv.data() && view.has_entry(path)))) {
            word = path.string();
        }
    }
}

} // namespace crashlab
