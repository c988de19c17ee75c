#include "core/scenario/runtime_view.hpp"

#include <unistd.h>

#include <crashlab/text.hpp>
#include <deque>

#include "core/scenario/runtime_survey.hpp"

namespace crashlab {
namespace {

/// The kernel's own limit.
constexpr int max_links = 40;

std::string checked_text(const fs::path& path) {
    if (to_utf8(path.native()) != path.native()) {
        throw invalid("the name " + quote(path.native()) + " is not UTF-8; rename it");
    }
    return path.native();
}

} // namespace

bool is_system_path(const fs::path& canonical) {
    const auto holds = [&](const char* directory) { return is_within(canonical, directory); };
    return std::ranges::any_of(std::array{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives"}, holds) &&
           std::ranges::none_of(std::array{"/usr/src", "/usr/local/src", "/usr/etc", "/usr/local/etc"}, holds);
}

HostView::HostView(const ProjectFiles& project, Launch& launch) : project_(project), launch_(launch) {
    index_entries();
}

void HostView::index_entries() {
    entries_.clear();
    for (const auto& entry : launch_.files) {
        entries_.insert(text_at(entry.as_object(), "path"));
    }
}

bool HostView::is_mounted(const fs::path& canonical) const {
    return std::ranges::any_of(launch_.mounts, [&](const json::value& mount) {
        const auto target = text_of(mount.at("target"));
        return canonical.native().starts_with(target) && is_within(canonical, target);
    });
}

void HostView::require_allowed(const fs::path& canonical, const std::string& cause) const {
    project_.require_allowed(canonical, cause + " " + quote(canonical.native()) + ", which");
}

void HostView::add_entry(json::object entry) {
    if (entries_.insert(text_at(entry, "path")).second) {
        launch_.files.push_back(std::move(entry));
    }
}

void HostView::add_unless_shown(json::object entry) {
    if (const fs::path path = text_at(entry, "path"); !is_system_path(path) && !is_mounted(path)) {
        add_entry(std::move(entry));
    }
}

void HostView::mount(const fs::path& canonical) {
    const auto target = checked_text(canonical);
    if (std::ranges::any_of(launch_.mounts, [&](const auto& mount) { return text_of(mount.at("target")) == target; })) {
        return;
    }
    if (::geteuid() == 0 && (fs::status(canonical).permissions() & fs::perms::others_read) == fs::perms::none) {
        throw invalid("when root runs the lab the box is another user, who cannot read " + quote(target) +
                      "; open it with chmod -R a+rX");
    }
    const auto superseded = std::remove_if(launch_.files.begin(), launch_.files.end(), [&](const json::value& entry) {
        const auto path = text_of(entry.at("path"));
        return path.starts_with(target) && is_within(path, canonical);
    });
    if (superseded != launch_.files.end()) {
        launch_.files.erase(superseded, launch_.files.end());
        index_entries();
    }
    launch_.mounts.push_back(json::object{{"source", target}, {"target", target}});
    if (!fs::is_directory(canonical)) {
        return;
    }
    std::vector<std::string> covered;
    for (const auto& path : survey(canonical).withheld) {
        add_entry(fs::is_directory(fs::symlink_status(path))
                      ? json::object{{"path", checked_text(path)}, {"directory", true}, {"empty", true}}
                      : json::object{{"path", checked_text(path)}, {"text", ""}});
        covered.push_back(path.lexically_relative(canonical));
    }
    project_.note(quote(target) + " is shown with its .env*, .git and special files empty", std::move(covered));
}

void HostView::copy(const fs::path& canonical) {
    if (is_mounted(canonical) ||
        std::ranges::any_of(copied_, [&](const auto& earlier) { return is_within(canonical, earlier); })) {
        return;
    }
    copied_.insert(checked_text(canonical));
    for (auto& entry : project_.list_sources(canonical)) {
        add_unless_shown(std::move(entry.as_object()));
    }
}

void HostView::repeat_links(const fs::path& path) {
    std::deque<fs::path> ahead(path.begin(), path.end());
    fs::path reached;
    for (int links = 0; !ahead.empty();) {
        const auto name = std::move(ahead.front());
        ahead.pop_front();
        if (name == "..") {
            if (reached.has_relative_path()) {
                add_unless_shown({{"path", checked_text(reached)}, {"directory", true}});
            }
            reached = reached.parent_path();
        } else if (const auto next = reached / name; fs::is_symlink(next) && name != "." && !name.empty()) {
            if (++links > max_links || is_within(next, "/proc")) {
                throw invalid(quote(path.native()) + " leads through links that a box cannot repeat");
            }
            const auto text = fs::read_symlink(next);
            add_unless_shown({{"path", checked_text(next)}, {"link", checked_text(text)}});
            ahead.insert(ahead.begin(), text.begin(), text.end());
        } else if (name != "." && !name.empty()) {
            reached = next;
        }
    }
}

} // namespace crashlab
