#pragma once

#include <dlfcn.h>

#include <crashlab/host.hpp>

namespace crashlab {

/// The path of a program that is installed beside the directory of plugins.
inline std::string bundled_program(std::string_view name) {
    Dl_info library{};
    ::dladdr(static_cast<const void*>(&attached_host), &library);
    const std::string file = library.dli_fname;
    return file.substr(0, file.rfind('/', file.rfind('/') - 1) + 1).append(name);
}

} // namespace crashlab
