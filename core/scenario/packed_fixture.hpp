#pragma once

#include <functional>

#include "core/scenario/pack.hpp"

namespace crashlab {

/// True for a fixture's table with `use = "PACK/FIXTURE"`.
bool comes_from_pack(const json::object& table);

/// Those that a scenario takes fixtures from, or belongs to, each once.
std::vector<Pack> packs_used(const json::object& document, const ProjectFiles& project);
/// The same, as `[{name, version, sha256}]`.
json::array describe_packs_used(const json::object& document, const ProjectFiles& project);

/// A pack's fixture with a scenario's overrides. A path that the scenario spells, and has, is the scenario's. Any other
/// must be one of the pack's files.
class PackedFixture {
  public:
    PackedFixture(const json::object& written, const ProjectFiles& project, std::vector<std::string>& notes);
    PackedFixture(const PackedFixture&) = delete;
    PackedFixture& operator=(const PackedFixture&) = delete;
    ~PackedFixture() = default;

    /// As the scenario would have written it without the pack.
    [[nodiscard]] const json::object& table() const { return table_; }
    /// For the plugin's `plan`.
    [[nodiscard]] const crashlab_project* files() const { return &files_; }
    /// Refuses a plan in which the pack names anything that is used in place, and not copied.
    void check_reach(const json::object& plan) const;
    /// Where the `files` of the fixture's box are.
    [[nodiscard]] const ProjectFiles& project_of(const json::object& box) const;
    /// Adds the pack's manifest to any mistake that `work` finds in the settings.
    void explaining(const std::function<void()>& work) const;

  private:
    [[nodiscard]] const ProjectFiles& owner_of(std::string_view path) const;

    const ProjectFiles& project_;
    Pack pack_;
    ProjectFiles own_;
    std::string origin_;
    json::object table_;
    /// Every string in the scenario's own table.
    std::set<std::string, std::less<>> spelt_;
    crashlab_project files_;
};

} // namespace crashlab
