#pragma once

#include <crashlab/abi/plugin.h>

#include "core/base/system.hpp"
#include "core/loader/crash.hpp"

namespace crashlab {

/// What the host keeps about a loaded plugin.
struct Library {
    fs::path path;
    const Suspect* suspect;
    /// The file, mapped when it was loaded, so that one rebuilt since is not mistaken for it.
    std::string_view content;

    [[nodiscard]] bool is_bundled() const;
};

const Library& library_of(const crashlab_plugin& entry);

Problem unusable(const fs::path& library, const std::string& cause);
Problem repeated_id(const fs::path& library, const fs::path& other);
/// Such as "0.1".
std::string abi_version(std::uint32_t major, std::uint32_t minor);

/// Loads a library in a process of its own, where it can do no harm. Gives `{id, path, kinds, version?, abi?,
/// problem?}`.
json::object survey_library(const fs::path& path);

} // namespace crashlab
