#include "core/scenario/runtime.hpp"

#include <crashlab/text.hpp>

namespace crashlab {

void add_runtime(const std::string& written, const ProjectFiles& project, Launch& launch) {
    const auto directory = project.resolve(written);
    if (!fs::is_directory(directory)) {
        throw invalid(quote(written) + " is not a directory");
    }
    launch.mounts.push_back(json::object{{"source", directory.string()}, {"target", directory.string()}});
    for (const auto* name : {"bin", ".bin"}) {
        if (fs::is_directory(directory / name)) {
            launch.env["PATH"] = (directory / name).string() + ":" + text_at(launch.env, "PATH");
        }
    }
}

} // namespace crashlab
