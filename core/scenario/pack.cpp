#include "core/scenario/pack.hpp"

#include <crashlab/sha256.hpp>
#include <map>
#include <mutex>

#include "core/base/spelling.hpp"
#include "core/loader/search_path.hpp"

namespace crashlab {
namespace {

constexpr const char* manifest_schema = R"({
    "type": "object",
    "additionalProperties": false,
    "required": ["name", "version"],
    "properties": {
        "name": {"type": "string"},
        "version": {"type": "string", "minLength": 1, "maxLength": 64},
        "description": {"type": "string"},
        "fixtures": {
            "type": "object",
            "additionalProperties": {"type": "object", "required": ["use"], "properties": {"use": {"type": "string"}}}
        }
    }
})";

constexpr std::size_t max_pack_bytes = std::size_t{256} << 20U;

/// The directories that hold packs, the nearest first.
std::vector<fs::path> shelves(const ProjectFiles& project) {
    std::vector<fs::path> found;
    for (auto above = project.directory(); is_within(above, project.root()); above = above.parent_path()) {
        found.push_back(above / project_packs);
        if (!above.has_relative_path()) {
            break;
        }
    }
    std::ranges::copy(own_plugin_directories(), std::back_inserter(found));
    found.push_back(builtin_directory().parent_path() / project_packs);
    return found;
}

/// A project's own pack is its data, so a link may not lead it outside.
void check_in_bounds(const fs::path& directory, const ProjectFiles& project) {
    if (const auto shelf = directory.parent_path(); shelf.filename() == project_packs &&
                                                    is_within(project.directory(), shelf.parent_path()) &&
                                                    std::ranges::count(own_plugin_directories(), shelf) == 0 &&
                                                    shelf != builtin_directory().parent_path() / project_packs) {
        project.require_allowed(fs::canonical(directory), "the pack " + quote(directory.native(), 4096));
    }
}

Pack find_by_name(const std::string& name, const ProjectFiles& project) {
    if (auto own = pack_around(project); own && own->name == name) {
        return std::move(*own);
    }
    for (const auto& shelf : is_plain_id(name) ? shelves(project) : std::vector<fs::path>()) {
        if (!is_pack(shelf / name)) {
            continue;
        }
        check_in_bounds(shelf / name, project);
        auto pack = read_pack(shelf / name);
        if (pack.name != name) {
            throw ScenarioError(pack.manifest, {{"/name", "must be the name of its directory, " + quote(name)}});
        }
        return pack;
    }
    std::vector<std::string> names;
    for (const auto& directory : pack_directories(project)) {
        names.push_back(to_utf8(directory.filename().native()));
    }
    throw invalid(
        "there is no pack " + quote(name) +
        " in the project's packs/, or as a directory of that name in a --plugin-dir or on CRASHLAB_PLUGIN_PATH" +
        suggest(name, names));
}

PackContent read_content(const Pack& pack) {
    PackContent content;
    Sha256 hash;
    std::size_t room = max_pack_bytes;
    const auto add_file = [&](const fs::path& path) {
        if (fs::file_size(path) > room) {
            throw invalid("the pack " + pack.name + " holds more than 256 MiB");
        }
        const auto bytes = read_file(path, room);
        room -= bytes.size();
        hash.add(std::to_string(bytes.size()) + ":").add(bytes);
    };
    add_file(pack.manifest.path);
    if (const auto top = pack.directory / pack_files; fs::exists(top)) {
        content.files.insert(top);
        std::vector<std::string> notes;
        for (auto& item : ProjectFiles(pack.directory, {}, notes).list(pack_files)) {
            auto& entry = item.as_object();
            const auto path = top / text_at(entry, "path");
            const bool is_file = entry.erase("source") > 0;
            content.files.insert(path);
            hash.add(json::serialize(entry));
            if (is_file) {
                add_file(path);
            }
        }
    }
    content.sha256 = hash.hex();
    return content;
}

} // namespace

std::vector<fs::path> Pack::scenarios() const {
    std::vector<fs::path> paths;
    std::error_code none;
    for (const auto& entry : fs::directory_iterator(directory / pack_scenarios, none)) {
        if (entry.path().extension() == ".toml") {
            paths.push_back(entry.path());
        }
    }
    std::ranges::sort(paths);
    return paths;
}

bool is_pack(const fs::path& directory) {
    std::error_code unreadable;
    return fs::exists(directory / pack_manifest, unreadable);
}

Pack read_pack(const fs::path& directory) {
    Pack pack{.directory = fs::canonical(directory)};
    auto& manifest = pack.manifest;
    manifest.path = pack.directory / pack_manifest;
    manifest.name = to_utf8(manifest.path.native());
    for (const auto* part : {pack_manifest, pack_files, pack_scenarios}) {
        if (fs::is_symlink(pack.directory / part)) {
            throw ScenarioError(
                {{to_utf8((pack.directory / part).native()), 0, "", "in a pack, this cannot be a link"}});
        }
    }
    parse_toml(read_file(manifest.path, max_scenario_bytes), manifest);
    if (const auto issues = find_schema_issues(parse_json(manifest_schema), manifest.document); !issues.empty()) {
        throw ScenarioError(manifest, issues);
    }
    pack.name = text_at(manifest.document, "name");
    pack.version = text_at(manifest.document, "version");
    if (!is_plain_id(pack.name) || pack.name == "builtin") {
        throw ScenarioError(manifest, {{"/name", R"(is at most 64 of a-z, 0-9, - and _, and is not "builtin")"}});
    }
    return pack;
}

const PackContent& content_of(const Pack& pack) {
    static std::mutex mutex;
    static std::map<fs::path, PackContent> known;
    const std::scoped_lock lock(mutex);
    const auto found = known.find(pack.directory);
    return found != known.end() ? found->second : known.emplace(pack.directory, read_content(pack)).first->second;
}

std::optional<Pack> pack_around(const ProjectFiles& project) {
    const auto& directory = project.directory();
    return directory.filename() == pack_scenarios && is_pack(directory.parent_path())
               ? std::optional(read_pack(directory.parent_path()))
               : std::nullopt;
}

std::vector<fs::path> pack_directories(const ProjectFiles& project) {
    std::vector<fs::path> directories;
    for (const auto& shelf : shelves(project)) {
        std::set<fs::path> here;
        std::error_code none;
        for (const auto& entry : fs::directory_iterator(shelf, none)) {
            if (is_pack(entry.path()) && std::ranges::count(directories, entry.path()) == 0) {
                here.insert(entry.path());
            }
        }
        directories.insert(directories.end(), here.begin(), here.end());
    }
    return directories;
}

Pack find_pack(std::string_view wanted, const ProjectFiles& project) {
    const auto mark = wanted.find('@');
    auto pack = find_by_name(std::string(wanted.substr(0, mark)), project);
    if (mark != std::string_view::npos) {
        if (const std::string version(wanted.substr(mark + 1)); !(pack.version + ".").starts_with(version + ".")) {
            throw invalid(to_utf8("the pack in " + pack.directory.string() + " has the version " + quote(pack.version) +
                                  ", not " + quote(version)));
        }
    }
    return pack;
}

} // namespace crashlab
