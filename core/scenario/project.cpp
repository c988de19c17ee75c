#include "core/scenario/project.hpp"

#include <crashlab/boundary.hpp>
#include <crashlab/git.hpp>

#include "core/base/spelling.hpp"

namespace crashlab {
namespace {

constexpr std::size_t max_listed_files = 200'000;
constexpr std::size_t max_read_bytes = std::size_t{64} << 20U;

std::string suggest_neighbour(const fs::path& missing) {
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(missing.parent_path(), unreadable)) {
        if (edit_distance(entry.path().filename().native(), missing.filename().native()) <= 2) {
            return "; did you mean " + quote(entry.path().filename().native()) + "?";
        }
    }
    return "";
}

bool is_env_file(const fs::path& path) {
    return path.filename().native().starts_with(".env");
}

std::string& signing_key() {
    static std::string pem;
    return pem;
}

/// Goes by content, so that a hard link or a copy is known too.
bool is_signing_key(const fs::path& path) {
    const auto& pem = signing_key();
    std::error_code no_file;
    return !pem.empty() && fs::file_size(path, no_file) == pem.size() && read_file(path, pem.size()) == pem;
}

void refuse_signing_key(const fs::path& path) {
    if (is_signing_key(path)) {
        throw invalid(quote(path.native()) + " is the signing key, which no box may have");
    }
}

bool is_installed(const fs::directory_entry& entry) {
    return entry.path().filename() == "node_modules" || entry.path().filename() == "__pycache__" ||
           (entry.is_directory() &&
            (fs::exists(entry.path() / "pyvenv.cfg") || fs::exists(entry.path() / "conda-meta")));
}

/// Walks one directory, leaving out what may hold a credential.
struct Listing {
    fs::path own_repository;
    bool sources_only = false;
    /// The repository whose ignored files are already known.
    fs::path work_tree;
    std::set<fs::path> ignored;
    json::array entries;
    std::vector<std::string> left_out;

    void add_directory(const fs::path& directory, const std::string& prefix) {
        std::vector<fs::directory_entry> children(fs::directory_iterator(directory), {});
        std::ranges::sort(
            children, {}, [](const auto& child) -> const auto& { return child.path().native(); });
        for (const auto& child : children) {
            add(child, prefix + child.path().filename().string());
        }
    }

    [[nodiscard]] bool withholds(const fs::path& path) const {
        return is_env_file(path) || (sources_only ? path.filename() == ".git" : path == own_repository) ||
               ignored.contains(path) || is_signing_key(path);
    }

    void add(const fs::directory_entry& child, const std::string& path) {
        if (withholds(child.path())) {
            left_out.push_back(path);
        } else if (!sources_only || child.is_symlink() || !is_installed(child)) {
            add_kept(child, path);
        }
    }

    void add_kept(const fs::directory_entry& child, const std::string& path) {
        if (!child.is_symlink() && !child.is_directory() && !child.is_regular_file()) {
            left_out.push_back(path);
        } else if (entries.size() >= max_listed_files) {
            throw invalid("holds more than " + std::to_string(max_listed_files) + " files");
        } else if (to_utf8(child.path().native()) != child.path().native()) {
            throw invalid("the name " + quote(path) + " is not UTF-8; rename it");
        } else if (child.is_symlink()) {
            entries.push_back(json::object{{"path", path}, {"link", to_utf8(fs::read_symlink(child).native())}});
        } else if (child.is_regular_file()) {
            entries.push_back(source_entry(path, child));
        } else {
            entries.push_back(json::object{{"path", path}, {"directory", true}});
            if (child.path() != work_tree && fs::exists(child.path() / ".git")) {
                ignored.merge(git_ignored_in(child));
            }
            add_directory(child, path + "/");
        }
    }
};

} // namespace

void withhold_signing_key(std::string pem) {
    signing_key() = std::move(pem);
}

json::object source_entry(const std::string& path, const fs::path& source) {
    refuse_signing_key(source);
    const bool executable = (fs::status(source).permissions() & fs::perms::owner_exec) != fs::perms::none;
    return {{"path", path}, {"source", source.string()}, {"executable", executable}};
}

ProjectFiles::ProjectFiles(const fs::path& directory, const std::vector<std::string>& granted,
                           std::vector<std::string>& notes)
    : directory_(fs::canonical(directory)),
      notes_(notes), table_{sizeof(crashlab_project), this,
                            [](void* self, crashlab_bytes path, crashlab_sink sink) {
                                return answer(sink, [&] {
                                    return read_file(static_cast<ProjectFiles*>(self)->resolve(view(path)),
                                                     max_read_bytes);
                                });
                            },
                            [](void* self, crashlab_bytes path, crashlab_sink sink) {
                                return answer(sink, [&] { return static_cast<ProjectFiles*>(self)->list(view(path)); });
                            }} {
    const auto work_tree = find_work_tree(directory_);
    snapshot_ = find_above(directory_, snapshot_marker);
    const auto fallback = snapshot_ && !holds_home(*snapshot_) ? *snapshot_ : directory_;
    root_ = work_tree && !holds_home(*work_tree) ? *work_tree : fallback;
    root_holds_home_ = holds_home(root_);
    for (const auto& path : granted) {
        granted_.push_back(fs::canonical(path));
    }
}

bool ProjectFiles::allows(const fs::path& canonical) const {
    if (std::ranges::any_of(granted_, [&](const auto& path) { return is_within(canonical, path); })) {
        return true;
    }
    // A scenario saved in the home directory does not get the keys kept there.
    const auto hidden = [](const fs::path& name) { return name.string().starts_with('.'); };
    return is_within(canonical, root_) &&
           (!root_holds_home_ ||
            (!holds_home(canonical) && std::ranges::none_of(canonical.lexically_relative(root_), hidden)));
}

void ProjectFiles::require_allowed(const fs::path& canonical, const std::string& subject) const {
    if (std::error_code missing; !allows(canonical)) {
        throw invalid(to_utf8(subject + " is outside the scenario's project, " + root_.string() +
                              "; to allow it, add --allow-read " +
                              (fs::is_directory(canonical, missing) ? canonical : canonical.parent_path()).string()));
    }
}

fs::path ProjectFiles::resolve(std::string_view written) const {
    if (written.find('\0') != std::string_view::npos) {
        throw invalid("a path cannot hold a NUL");
    }
    std::error_code error;
    auto path = fs::weakly_canonical(directory_ / written, error);
    if (error) {
        throw invalid("cannot reach " + quote(written) + ": " + error.message());
    }
    require_allowed(path, quote(written));
    if (!fs::exists(path, error)) {
        throw invalid(quote(written) + " does not exist (paths are relative to " + directory_.string() + ")" +
                      suggest_neighbour(path));
    }
    refuse_signing_key(path);
    named_.emplace(written);
    return path;
}

json::array ProjectFiles::list(std::string_view written) const {
    const auto directory = resolve(written);
    if (!fs::is_directory(directory)) {
        throw invalid(quote(written) + " is not a directory");
    }
    Listing listing{.own_repository = root_ / ".git"};
    try {
        if (find_work_tree(directory) && !(snapshot_ && is_within(directory, *snapshot_))) {
            listing.ignored = git_ignored_in(directory);
        }
        listing.add_directory(directory, "");
    } catch (const fs::filesystem_error& error) {
        throw invalid("cannot read " + error.path1().string() + ": " + error.code().message());
    }
    note(quote(written) + " is copied without its .env*, git-ignored and special files", std::move(listing.left_out));
    return std::move(listing.entries);
}

json::array ProjectFiles::list_sources(const fs::path& canonical) const {
    Listing listing{.sources_only = true};
    auto top = find_work_tree(canonical);
    if (top && !holds_home(*top)) {
        listing.work_tree = *top;
        listing.ignored = git_ignored_in(*top);
    } else {
        top = is_within(canonical, root_) ? root_ : canonical.parent_path();
    }
    for (auto path = canonical; path != *top; path = path.parent_path()) {
        if (listing.withholds(path)) {
            note("left out, as .env*, .git or git-ignored; list under runtime what is needed", {canonical});
            return {};
        }
    }
    listing.add_kept(fs::directory_entry(canonical), canonical);
    for (auto& path : listing.left_out) {
        path = fs::path(path).lexically_relative(canonical);
    }
    note(quote(canonical.native()) + " is copied without its .env*, git-ignored and special files",
         std::move(listing.left_out));
    return std::move(listing.entries);
}

void ProjectFiles::note(const std::string& what, std::vector<std::string> names) const {
    constexpr std::size_t most_named = 5;
    const auto count = names.size();
    // The file that the user is most likely to miss is named first.
    std::stable_partition(names.begin(), names.end(), [](const auto& name) { return is_env_file(name); });
    names.resize(std::min(count, most_named));
    const auto line = to_utf8(what + ": " + join(names, ", ") +
                              (count > most_named ? " and " + std::to_string(count - most_named) + " more" : ""));
    if (count > 0 && std::ranges::find(notes_, line) == notes_.end()) {
        notes_.push_back(line);
    }
}

} // namespace crashlab
