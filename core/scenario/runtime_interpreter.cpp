#include "core/scenario/runtime_interpreter.hpp"

#include "core/scenario/runtime_elf.hpp"

namespace crashlab {
namespace {

bool exists_without_links(const fs::path& path) {
    std::error_code missing;
    return fs::canonical(path, missing) == path;
}

} // namespace

std::optional<Installation> Installation::find(const fs::path& program, const fs::path& version) {
    const auto programs = program.parent_path();
    if (!program.filename().native().starts_with("python") || programs.filename() != "bin" ||
        !exists_without_links(program) || !needed_libraries(program)) {
        return std::nullopt;
    }
    for (const auto* libraries : {"lib", "lib64"}) {
        const auto library = programs.parent_path() / libraries / version;
        if (exists_without_links(library / "os.py") && exists_without_links(library / "encodings/__init__.py")) {
            return Installation(program, library);
        }
    }
    return std::nullopt;
}

void Installation::show(HostView& view) const {
    const auto prefix = program_.parent_path().parent_path();
    view.mount(program_);
    view.mount(standard_library_);
    show_libraries(view);
    // Conda's builds look for these two in their own prefix.
    if (exists_without_links(prefix / "share/zoneinfo/tzdata.zi")) {
        view.mount(prefix / "share/zoneinfo");
    }
    if (std::error_code missing; fs::exists(prefix / "ssl/cert.pem", missing)) {
        view.launch().trust_stores.insert(prefix / "ssl/cert.pem");
    }
}

void Installation::show_libraries(HostView& view) const {
    const auto libraries = standard_library_.parent_path();
    std::error_code missing;
    std::vector<fs::path> waiting(fs::directory_iterator(standard_library_ / "lib-dynload", missing), {});
    std::ranges::sort(waiting);
    waiting.push_back(program_);
    std::set<std::string> names;
    while (!waiting.empty()) {
        const auto needed = needed_libraries(waiting.back()).value_or(std::vector<std::string>());
        waiting.pop_back();
        for (const auto& name : needed) {
            if (!names.insert(name).second) {
                continue;
            }
            if (const auto library = fs::canonical(libraries / name, missing);
                library.parent_path() == libraries && needed_libraries(library)) {
                view.mount(library);
                view.repeat_links(libraries / name);
                waiting.push_back(library);
            }
        }
    }
}

} // namespace crashlab
