#include "core/base/system.hpp"

#include <crashlab/abi/host.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>

namespace crashlab {
namespace {

const fs::path& install_prefix() {
    static const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
    return prefix;
}

} // namespace

fs::path library_directory() {
    return install_prefix() / "lib/crashlab";
}

fs::path supervisor_path() {
    return library_directory() / "crashlab-guest";
}

fs::path builtin_directory() {
    return install_prefix() / "share/crashlab/scenarios";
}

void log_line(std::int32_t level, std::string_view text) {
    static const bool debug = ::secure_getenv("CRASHLAB_DEBUG") != nullptr;
    if (level > CRASHLAB_LOG_DEBUG || debug) {
        const std::string line = (level == CRASHLAB_LOG_WARNING ? "warning: " : "") + printable(text) + "\n";
        static_cast<void>(std::fputs(line.c_str(), stderr));
    }
}

} // namespace crashlab
