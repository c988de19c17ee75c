#include "core/scenario/packed_fixture.hpp"

#include <crashlab/boundary.hpp>

#include "core/base/spelling.hpp"

namespace crashlab {
namespace {

Pack pack_for(const json::object& table, const ProjectFiles& project) {
    const auto use = text_at(table, "use");
    return find_pack(use.substr(0, use.find('/')), project);
}

/// Tables are merged, and anything else is replaced.
void override_with(json::object& table, const json::object& overrides) {
    for (const auto& member : overrides) {
        if (auto& value = table[member.key()]; value.is_object() && member.value().is_object()) {
            override_with(value.get_object(), member.value().get_object());
        } else {
            value = member.value();
        }
    }
}

void collect_strings(const json::value& value, std::set<std::string, std::less<>>& strings) {
    if (const auto* table = value.if_object()) {
        for (const auto& member : *table) {
            collect_strings(member.value(), strings);
        }
    } else if (const auto* items = value.if_array()) {
        for (const auto& item : *items) {
            collect_strings(item, strings);
        }
    } else if (value.is_string()) {
        strings.emplace(text_of(value));
    }
}

} // namespace

bool comes_from_pack(const json::object& table) {
    return text_at(table, "use").find('/') != std::string::npos;
}

std::vector<Pack> packs_used(const json::object& document, const ProjectFiles& project) {
    std::vector<Pack> packs;
    if (auto own = pack_around(project)) {
        packs.push_back(std::move(*own));
    }
    for (const auto& fixture : object_at(document, "fixtures")) {
        if (!comes_from_pack(fixture.value().as_object())) {
            continue;
        }
        if (auto pack = pack_for(fixture.value().as_object(), project);
            std::ranges::count(packs, pack.name, &Pack::name) == 0) {
            packs.push_back(std::move(pack));
        }
    }
    return packs;
}

json::array describe_packs_used(const json::object& document, const ProjectFiles& project) {
    json::array described;
    for (const auto& pack : packs_used(document, project)) {
        described.push_back(
            json::object{{"name", pack.name}, {"version", pack.version}, {"sha256", content_of(pack).sha256}});
    }
    return described;
}

PackedFixture::PackedFixture(const json::object& written, const ProjectFiles& project, std::vector<std::string>& notes)
    : project_(project), pack_(pack_for(written, project)), own_(pack_.directory, {}, notes),
      files_{sizeof(crashlab_project), this,
             [](void* self, crashlab_bytes path, crashlab_sink sink) {
                 return answer(sink, [&] {
                     const auto* table = static_cast<PackedFixture*>(self)->owner_of(view(path)).table();
                     return ask(table->read, table->context, path);
                 });
             },
             [](void* self, crashlab_bytes path, crashlab_sink sink) {
                 return answer(
                     sink, [&] { return static_cast<PackedFixture*>(self)->owner_of(view(path)).list(view(path)); });
             }} {
    const auto use = text_at(written, "use");
    const auto name = use.substr(use.find('/') + 1);
    const auto& fixtures = object_at(pack_.manifest.document, "fixtures");
    if (!fixtures.contains(name)) {
        std::vector<std::string> names;
        for (const auto& fixture : fixtures) {
            names.emplace_back(fixture.key());
        }
        throw invalid("the pack " + pack_.name + " has no fixture " + quote(name) + suggest(name, names));
    }
    content_of(pack_);
    origin_ = pack_.manifest.name + ":" + std::to_string(pack_.manifest.lines.at("/fixtures" + pointer_to(name)));
    auto overrides = written;
    overrides.erase("use");
    collect_strings(overrides, spelt_);
    table_ = object_at(fixtures, name);
    override_with(table_, overrides);
}

const ProjectFiles& PackedFixture::owner_of(std::string_view path) const {
    std::error_code unreachable;
    const bool is_spelt = spelt_.contains(path);
    if (is_spelt && fs::exists(project_.directory() / path, unreachable)) {
        return project_;
    }
    if (content_of(pack_).files.contains(fs::canonical(pack_.directory / path, unreachable))) {
        return own_;
    }
    if (is_spelt) {
        return project_;
    }
    throw invalid(quote(path) + " is not among the files in the pack's files/, which are all that a pack may name");
}

void PackedFixture::check_reach(const json::object& plan) const {
    const auto require_spelt = [&](const std::string& key, const std::string& path) {
        if (!spelt_.contains(path)) {
            throw invalid("a pack cannot name a " + key + "; set it in the scenario", pointer_to(key));
        }
    };
    if (plan.contains("recording")) {
        require_spelt("recording", text_at(plan, "recording"));
    }
    for (const auto& path : texts_at(object_at(plan, "box"), "runtime")) {
        require_spelt("runtime", path);
    }
    static_cast<void>(project_of(object_at(plan, "box")));
}

const ProjectFiles& PackedFixture::project_of(const json::object& box) const {
    std::set<const ProjectFiles*> owners;
    for (const auto& path : texts_at(box, "files")) {
        owners.insert(within("/files", [&] { return &owner_of(path); }));
    }
    if (owners.size() > 1) {
        throw invalid("must be all the pack's or all the scenario's", "/files");
    }
    return owners.empty() ? own_ : **owners.begin();
}

void PackedFixture::explaining(const std::function<void()>& work) const {
    const auto note = " (with the settings at " + origin_ + ")";
    try {
        work();
    } catch (const ScenarioError& error) {
        auto issues = error.issues();
        for (auto& issue : issues) {
            issue.cause += note;
        }
        throw ScenarioError(std::move(issues));
    } catch (const Problem& problem) {
        if (problem.status != CRASHLAB_INVALID) {
            throw;
        }
        throw invalid(problem.what() + note, problem.pointer);
    }
}

} // namespace crashlab
