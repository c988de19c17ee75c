#pragma once

#include "core/scenario/project.hpp"
#include "core/scenario/source.hpp"

namespace crashlab {

inline constexpr const char* pack_manifest = "crashlab-pack.toml";
/// All that a pack's fixtures may name.
inline constexpr const char* pack_files = "files";
inline constexpr const char* pack_scenarios = "scenarios";
/// Where a project keeps packs of its own.
inline constexpr const char* project_packs = "packs";

/// A directory of fixtures, files and scenarios, as docs/packs.md describes it.
struct Pack {
    std::string name;
    std::string version;
    /// Canonical.
    fs::path directory;
    Source manifest;

    [[nodiscard]] std::vector<fs::path> scenarios() const;
};

/// What a pack's fixtures are made from.
struct PackContent {
    /// Absolute, and with the directories.
    std::set<fs::path> files;
    /// Of the manifest and those.
    std::string sha256;
};

bool is_pack(const fs::path& directory);
/// Throws ScenarioError for a wrong manifest.
Pack read_pack(const fs::path& directory);
/// Read once for the process.
const PackContent& content_of(const Pack& pack);

/// The pack whose own scenarios lie in the project's directory, if there is one.
std::optional<Pack> pack_around(const ProjectFiles& project);
/// Every pack that a scenario of this project could name, the nearest first.
std::vector<fs::path> pack_directories(const ProjectFiles& project);
/// Takes `NAME` or `NAME@VERSION`, and refuses what is not there.
Pack find_pack(std::string_view wanted, const ProjectFiles& project);

} // namespace crashlab
