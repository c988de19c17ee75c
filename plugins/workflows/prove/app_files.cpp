#include "app_files.hpp"

#include <cstring>

#include "matching.hpp"

namespace crashlab::prove {
namespace {

constexpr std::uintmax_t max_file_bytes = std::uintmax_t{10} << 20U;
constexpr std::uintmax_t max_copy_bytes = std::uintmax_t{200} << 20U;
constexpr std::size_t max_entries = 100'000;
constexpr std::size_t max_read_bytes = std::size_t{512} << 10U;

bool is_virtualenv(const fs::path& directory) {
    std::error_code unreadable;
    return fs::exists(directory / "pyvenv.cfg", unreadable) || fs::exists(directory / "conda-meta", unreadable);
}

/// What is of no use in a box, or comes there by another way.
bool is_clutter(const fs::path& path) {
    return matches(path.filename().native(),
                   R"(^(\.(git|hg|svn|\w+_cache)|node_modules|__pycache__|crashlab-runs)$)") ||
           is_virtualenv(path);
}

bool has_secret_name(const fs::path& path) {
    return matches(
        path.filename().native(),
        R"((?i)^\.env|\.env$|^\.(flaskenv|dev\.vars|npmrc|yarnrc(\.yml)?|pypirc|netrc|pgpass|git-credentials)"
        R"(|ssh|aws|gnupg|kube|docker)$|\.(pem|key|p8|p12|pfx|ppk|jks|keystore)$|^id_(rsa|dsa|ecdsa|ed25519))"
        R"(|^(credentials|service[-_]?account.*)\.json$)");
}

bool is_private_key(const fs::path& path, std::uintmax_t size) {
    constexpr std::uintmax_t largest_key = 16384;
    return size <= largest_key && matches(read_file(path, largest_key),
                                          R"(^\s*-----BEGIN [A-Z ]*PRIVATE KEY|^\s*\{[^{]*"private_key"\s*:\s*"-----)");
}

class Walk {
  public:
    explicit Walk(AppFiles& app) : app_(app) {}

    void enter(const fs::path& directory, const std::string& prefix) {
        std::vector<fs::directory_entry> children(fs::directory_iterator(directory), {});
        std::sort(children.begin(), children.end());
        for (const auto& child : children) {
            if (!is_clutter(child.path())) {
                add(child, prefix + child.path().filename().string());
            }
        }
    }

  private:
    static bool is_withheld(const fs::directory_entry& child, const std::string& path) {
        if (child.is_symlink() || has_secret_name(child.path()) || to_utf8(path) != path) {
            return true;
        }
        return !child.is_directory() && (!child.is_regular_file() || child.file_size() > max_file_bytes ||
                                         is_private_key(child.path(), child.file_size()));
    }

    void add(const fs::directory_entry& child, const std::string& path) {
        if (is_withheld(child, path)) {
            app_.left_out.push_back(path);
        } else if (child.is_directory()) {
            app_.entries.push_back(json::object{{"path", path}, {"directory", true}});
            enter(child.path(), path + "/");
        } else {
            const bool executable = (child.status().permissions() & fs::perms::owner_exec) != fs::perms::none;
            app_.entries.push_back(
                json::object{{"path", path}, {"source", child.path().native()}, {"executable", executable}});
            app_.files.push_back(path);
            bytes_ += child.file_size();
        }
        if (bytes_ > max_copy_bytes || app_.entries.size() > max_entries) {
            throw Obstacle("too_large", "the app has more than 200 MiB or 100,000 files, its dependencies aside");
        }
    }

    AppFiles& app_;
    std::uintmax_t bytes_ = 0;
};

fs::path virtualenv_in(const fs::path& directory, bool any_name) {
    std::vector<fs::path> candidates{directory / ".venv", directory / "venv"};
    if (any_name) {
        candidates.insert(candidates.end(), fs::directory_iterator(directory), {});
        std::sort(candidates.begin() + 2, candidates.end());
    }
    const auto found = std::ranges::find_if(candidates, is_virtualenv);
    return found != candidates.end() ? fs::canonical(*found) : fs::path();
}

fs::path modules_in(const fs::path& directory) {
    // A link to anything else is not shown on the app's word alone.
    std::error_code missing;
    const auto modules = fs::canonical(directory / "node_modules", missing);
    return modules.filename() == "node_modules" && fs::exists(modules / "express", missing) ? modules : fs::path();
}

} // namespace

AppFiles::AppFiles(const fs::path& directory) : root(fs::canonical(directory)) {
    Walk(*this).enter(root, "");
    std::sort(files.begin(), files.end(), [](const std::string& left, const std::string& right) {
        const auto deeper = std::ranges::count(left, '/') - std::ranges::count(right, '/');
        return deeper != 0 ? deeper < 0 : ::strverscmp(left.c_str(), right.c_str()) < 0;
    });
}

bool AppFiles::has(const std::string& path) const {
    return std::ranges::find(files, fs::path(path).lexically_normal().native()) != files.end();
}

std::string AppFiles::read(const std::string& path) const {
    const auto file = root / path;
    if (!fs::is_regular_file(fs::symlink_status(file)) || fs::file_size(file) > max_read_bytes) {
        return "";
    }
    return replace_all(read_file(file, max_read_bytes), R"(^\xef\xbb\xbf|\r)", "");
}

std::vector<std::string> AppFiles::matching(const std::string& pattern) const {
    std::vector<std::string> found;
    std::ranges::copy_if(files, std::back_inserter(found), [&](const auto& path) { return matches(path, pattern); });
    return found;
}

bool is_database_file(std::string_view path) {
    return matches(path, R"(\.(db|db3|sqlite|sqlite3)(-wal|-shm|-journal)?$)");
}

fs::path find_installed_tree(const fs::path& root, std::string_view stack) {
    const bool python = stack == "python-flask";
    for (auto directory = root; directory.has_relative_path(); directory = directory.parent_path()) {
        if (auto tree = python ? virtualenv_in(directory, directory == root) : modules_in(directory); !tree.empty()) {
            return tree;
        }
        if (fs::exists(directory / ".git")) {
            break;
        }
    }
    const char* active = ::secure_getenv("VIRTUAL_ENV");
    return python && active != nullptr && is_virtualenv(active) ? fs::canonical(active) : fs::path();
}

} // namespace crashlab::prove
