#include "core/scenario/export.hpp"

#include <fcntl.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/git.hpp>
#include <crashlab/json_text.hpp>
#include <crashlab/toml_text.hpp>

#include "core/scenario/project.hpp"
#include "core/scenario/runtime_cache.hpp"
#include <crashlab/sha256.hpp>

#include "core/scenario/packed_fixture.hpp"

namespace crashlab {
namespace {

/// toml++ would sort the keys, and the order of services matters.
class TomlWriter {
  public:
    explicit TomlWriter(const Source& source) : source_(source) {}

    std::string write(const json::object& document) {
        for (const auto* member : in_order(document, "")) {
            if (!member->value().is_structured()) {
                text_ += toml_key(member->key()) + " = " + spell(member->value(), "") + "\n";
            }
        }
        for (const auto* member : in_order(document, "")) {
            add_section(member->key(), member->value());
        }
        return std::move(text_);
    }

  private:
    void add_section(const std::string& name, const json::value& value) {
        const auto pointer = pointer_to(name);
        if (const auto* tables = value.if_array()) {
            for (std::size_t index = 0; index < tables->size(); ++index) {
                add_table("[[" + name + "]]", (*tables)[index].as_object(), pointer + pointer_to(index));
            }
        } else if (name == "fixtures") {
            for (const auto* fixture : in_order(value.as_object(), pointer)) {
                add_table("[fixtures." + toml_key(fixture->key()) + "]", fixture->value().as_object(),
                          pointer + pointer_to(fixture->key()));
            }
        } else if (value.is_object()) {
            add_table("[" + name + "]", value.get_object(), pointer);
        }
    }

    void add_table(const std::string& header, const json::object& table, const std::string& pointer) {
        text_ += "\n" + header + "\n";
        for (const auto& pair : spell_pairs(table, pointer)) {
            text_ += pair + "\n";
        }
    }

    [[nodiscard]] std::vector<const json::key_value_pair*> in_order(const json::object& table,
                                                                    const std::string& pointer) const {
        std::vector<const json::key_value_pair*> members;
        for (const auto& member : table) {
            members.push_back(&member);
        }
        std::ranges::stable_sort(members, {}, [&](const auto* member) {
            const auto line = source_.lines.find(pointer + pointer_to(member->key()));
            return line != source_.lines.end() ? line->second : UINT_MAX;
        });
        return members;
    }

    [[nodiscard]] std::vector<std::string> spell_pairs(const json::object& table, const std::string& pointer) const {
        std::vector<std::string> pairs;
        for (const auto* member : in_order(table, pointer)) {
            pairs.push_back(toml_key(member->key()) + " = " +
                            spell(member->value(), pointer + pointer_to(member->key())));
        }
        return pairs;
    }

    [[nodiscard]] std::string spell(const json::value& value, const std::string& pointer) const {
        if (value.is_object()) {
            return "{ " + join(spell_pairs(value.get_object(), pointer), ", ") + " }";
        }
        if (value.is_array()) {
            std::vector<std::string> items;
            for (const auto& item : value.get_array()) {
                items.push_back(spell(item, pointer + pointer_to(items.size())));
            }
            return "[" + join(items, ", ") + "]";
        }
        return toml_value(value);
    }

    const Source& source_;
    std::string text_;
};

/// Links are made last, so that nothing is ever written through one.
class Copier {
  public:
    void copy(const ProjectFiles& project, const std::string& written, const fs::path& place) {
        const auto source = project.resolve(written);
        if (!fs::is_directory(source)) {
            copy_file(source, place);
            return;
        }
        fs::create_directories(place);
        for (const auto& item : project.list(written)) {
            const auto& entry = item.as_object();
            const auto path = place / text_at(entry, "path");
            if (entry.contains("source")) {
                copy_file(text_at(entry, "source"), path);
            } else if (entry.contains("link")) {
                link(text_at(entry, "link"), path);
            } else {
                fs::create_directories(path);
            }
        }
    }

    void link(const fs::path& target, const fs::path& place) {
        fs::create_directories(place.parent_path());
        links_.emplace(place, target);
    }

    void finish() const {
        for (const auto& [place, target] : links_) {
            if (!fs::exists(fs::symlink_status(place))) {
                fs::create_symlink(target, place);
            }
        }
    }

  private:
    static void copy_file(const fs::path& source, const fs::path& place) {
        fs::create_directories(place.parent_path());
        fs::copy_file(source, place, fs::copy_options::skip_existing);
    }

    std::map<fs::path, fs::path> links_;
};

/// The end of the scenario's own path, long enough that no `..` leaves the snapshot.
fs::path place_of_scenario(const fs::path& directory, const std::set<std::string>& named) {
    std::ptrdiff_t climb = 0;
    for (const auto& written : named) {
        const auto path = fs::path(written).lexically_normal();
        climb = std::max(climb, std::count(path.begin(), path.end(), ".."));
    }
    fs::path place;
    for (auto above = directory; climb > 0; --climb, above = above.parent_path()) {
        place = (above.has_filename() ? above.filename() : "up") / place;
    }
    return place;
}

/// A snapshot cannot vouch for itself, as anyone may write one. The user's own cache can.
Cache origins() {
    constexpr std::size_t capacity = 10'000;
    return {"origins", capacity};
}

std::string origin_key(const fs::path& finding) {
    return Sha256().add(fs::canonical(finding).native() + '\0' + read_file(finding, max_scenario_bytes)).hex();
}

} // namespace

std::string scenario_as_toml(const Scenario& scenario, const json::array& faults,
                             const std::vector<std::string>& comments) {
    auto document = scenario.source.document;
    document["faults"] = faults;
    std::string text;
    for (const auto& comment : comments) {
        text += "# " + printable(comment) + "\n";
    }
    return text + TomlWriter(scenario.source).write(document);
}

Snapshot take_snapshot(const Scenario& scenario, const ScenarioOptions& options, const fs::path& root) {
    const auto& plan = scenario.plan;
    std::vector<std::string> notes;
    const ProjectFiles project(fs::absolute(scenario.source.path).parent_path(),
                               with_remembered_project(options, scenario.source.path).allow_read, notes);
    Snapshot snapshot{(root / place_of_scenario(project.directory(), plan.named_paths)).lexically_normal()};
    fs::create_directories(snapshot.scenario_directory);
    Descriptor(checked(::creat((root / snapshot_marker).c_str(), 0644), "write in", root.native())).reset();

    Copier copier;
    const auto place_of = [&](const std::string& written) {
        const auto place = (snapshot.scenario_directory / written).lexically_normal();
        return place.has_filename() ? place : place.parent_path();
    };
    for (const auto& written : plan.named_paths) {
        const bool absolute = fs::path(written).is_absolute();
        if (!absolute && !plan.runtime_paths.contains(written)) {
            copier.copy(project, written, place_of(written));
            continue;
        }
        const auto live = project.resolve(written);
        snapshot.live_paths.insert(is_within(live, project.root()) ? project.root() : live);
        // The home directory is a project only without its hidden files, which a grant would include.
        if (is_within(live, project.root()) && !project.root_holds_home()) {
            snapshot.live_project = project.root();
        }
        if (!absolute) {
            copier.link(live, place_of(written));
        }
    }
    if (const auto& directory = scenario.source.agent_directory) {
        const ProjectFiles definition(*directory, {*directory}, notes);
        for (const auto& written : texts_at(object_at(scenario.source.document, "agent"), "files")) {
            copier.copy(definition, written, place_of(written));
        }
    }
    // A pack beside a scenario wins over any other, so the finding keeps the version that it was found with.
    for (const auto& pack : packs_used(scenario.source.document, project)) {
        const ProjectFiles content(pack.directory, {}, notes);
        for (const auto* part : {pack_manifest, pack_files}) {
            if (fs::exists(pack.directory / part)) {
                copier.copy(content, part, snapshot.scenario_directory / project_packs / pack.name / part);
            }
        }
    }
    copier.finish();
    return snapshot;
}

void remember_project(const Snapshot& snapshot, const fs::path& finding) {
    if (const auto cache = origins(); !snapshot.live_project.empty() && cache.open()) {
        cache.store(origin_key(finding),
                    [&](const fs::path& entry) { write_new_file(entry, snapshot.live_project.native()); });
    }
}

ScenarioOptions with_remembered_project(ScenarioOptions options, const fs::path& scenario) {
    if (!fs::is_regular_file(scenario) || !find_above(fs::canonical(scenario).parent_path(), snapshot_marker)) {
        return options;
    }
    if (const auto entry = origins().find(origin_key(scenario))) {
        if (auto project = read_file(*entry, max_scenario_bytes); fs::exists(project)) {
            options.allow_read.push_back(std::move(project));
        }
    }
    return options;
}

fs::path write_new_scenario(const fs::path& directory, std::string stem, std::string_view text) {
    stem.resize(std::min<std::size_t>(stem.size(), 200));
    std::ranges::replace_if(
        stem, [](char letter) { return toml_bare_letters.find(letter) == std::string_view::npos; }, '-');
    // Comments tell of one run, so they do not make a file another scenario.
    const auto without_comments = [](std::string_view whole) {
        auto lines = split(whole, '\n');
        std::erase_if(lines, [](std::string_view line) { return line.starts_with('#'); });
        return join(lines, "\n");
    };
    for (int count = 1;; ++count) {
        auto path = directory / (stem + (count > 1 ? "-" + std::to_string(count) : "") + ".toml");
        const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
        if (file || errno != EEXIST) {
            write_all(checked(file.get(), "create", path.native()), text, path.native());
            return path;
        }
        if (without_comments(read_file(path, max_scenario_bytes)) == without_comments(text)) {
            return path;
        }
    }
}

} // namespace crashlab
