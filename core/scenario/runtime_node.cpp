#include "core/scenario/runtime_node.hpp"

#include "core/scenario/runtime_survey.hpp"

namespace crashlab {
namespace {

/// Where both `require` and `import` look from /opt/agent, in order.
constexpr std::array search_places{"/opt/agent/node_modules", "/opt/node_modules", "/node_modules"};

/// The outermost `node_modules` that holds the path and may be shown, such as the one with pnpm's store.
fs::path enclosing_modules(const fs::path& path, const ProjectFiles& project) {
    fs::path directory;
    for (const auto& name : path) {
        directory /= name;
        if (name == "node_modules" && project.allows(directory)) {
            return directory;
        }
    }
    return {};
}

void add_linked_packages(const fs::path& modules, HostView& view) {
    for (const auto& link : survey(modules).outward_links) {
        std::error_code dangling;
        const auto package = fs::canonical(link, dangling);
        if (dangling || !fs::is_directory(package) || is_system_path(package)) {
            continue;
        }
        view.repeat_links(link);
        if (view.is_mounted(package)) {
            continue;
        }
        view.require_allowed(package, link.string() + " links to");
        auto dependencies = enclosing_modules(package, view.project());
        if (dependencies.empty()) {
            view.copy(package);
            dependencies = package / "node_modules";
        }
        if (fs::is_directory(fs::symlink_status(dependencies)) && view.project().allows(dependencies) &&
            !view.is_mounted(dependencies)) {
            view.mount(dependencies);
            add_linked_packages(dependencies, view);
        }
    }
}

fs::path nearest_manifest(fs::path path, const ProjectFiles& project) {
    while (path.has_relative_path()) {
        path = path.parent_path();
        std::error_code unreadable;
        if (auto manifest = path / "package.json"; fs::is_regular_file(fs::symlink_status(manifest, unreadable))) {
            return project.allows(manifest) ? manifest : fs::path();
        }
    }
    return {};
}

} // namespace

void add_node_modules(const fs::path& modules, HostView& view) {
    const auto* place = std::ranges::find_if(search_places, [&](const char* path) { return !view.has_entry(path); });
    if (place == search_places.end()) {
        throw invalid("at most " + std::to_string(search_places.size()) + " node_modules directories can be listed");
    }
    view.add_entry({{"path", *place}, {"link", modules.string()}});
    add_linked_packages(modules, view);
}

void add_package_scope(HostView& view) {
    constexpr const char* place = "/opt/agent/package.json";
    if (view.has_entry(place)) {
        return;
    }
    std::set<fs::path> sources;
    for (const auto& file : view.launch().files) {
        if (text_of(file.at("path")).starts_with("/opt/agent/")) {
            sources.insert(text_at(file.as_object(), "source"));
        }
    }
    for (const auto& source : sources) {
        if (source.extension() != ".js" && source.extension() != ".ts") {
            continue;
        }
        if (const auto manifest = nearest_manifest(source, view.project());
            !manifest.empty() && !sources.contains(manifest)) {
            view.add_entry(source_entry(place, manifest));
            return;
        }
    }
}

} // namespace crashlab
