#include "files.hpp"

#include "processes.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>

#include <set>

namespace crashlab::phase {
namespace {

constexpr std::size_t max_compared_bytes = 256U << 20U;
constexpr std::size_t max_searched_bytes = 1U << 20U;

/// Throws where it cannot tell, which must not pass for absence.
bool find_entry(const std::string& path, struct stat& status) {
    const int result = ::lstat(path.c_str(), &status);
    return (result == 0 || (errno != ENOENT && errno != ENOTDIR)) && checked(result, "stat", path) == 0;
}

/// Equal for two moments if the path is unchanged between them.
std::string snapshot(const std::string& path, std::size_t max_bytes) {
    struct stat status {};
    if (!find_entry(path, status)) {
        return "";
    }
    std::string attributes(XATTR_LIST_MAX, '\0');
    attributes.resize(std::max<ssize_t>(::llistxattr(path.c_str(), attributes.data(), attributes.size()), 0));
    auto text = json::serialize(
        json::array{status.st_mode, status.st_uid, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, attributes});
    if (S_ISLNK(status.st_mode)) {
        text += fs::read_symlink(path).native();
    } else if (S_ISDIR(status.st_mode)) {
        std::set<std::string> names;
        for (const auto& entry : fs::directory_iterator(path)) {
            names.insert(entry.path().filename());
        }
        text += join(names, "/");
    } else if (S_ISREG(status.st_mode)) {
        const Descriptor file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "open", path));
        text += read_all(file.get(), path, max_bytes);
    }
    return text;
}

/// The clock of files ticks every few milliseconds, so a touch just after one was made could leave no trace.
void backdate(const std::string& path) {
    if (struct stat status{}; find_entry(path, status)) {
        --status.st_mtim.tv_sec;
        const std::array times{status.st_atim, status.st_mtim};
        ::utimensat(AT_FDCWD, path.c_str(), times.data(),
                    AT_SYMLINK_NOFOLLOW); // Fails for the system's, which are old.
    }
}

} // namespace

void write_file(const fs::path& path, std::string_view content, int mode) {
    fs::create_directories(fs::absolute(path).parent_path());
    const Descriptor file(checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | mode, 0644),
                                  "write", path.native()));
    write_all(file.get(), content, path.native());
}

void make_fixture(const json::object& fixture) {
    const auto path = fs::absolute(text_at(fixture, "path"));
    if (fixture.contains("symlink_to")) {
        fs::create_directories(path.parent_path());
        fs::create_symlink(text_at(fixture, "symlink_to"), path);
    } else if (flag_at(fixture, "dir")) {
        fs::create_directories(path);
    } else {
        write_file(path, text_at(fixture, "content"));
    }
    if (fixture.contains("mode")) {
        constexpr int octal = 8;
        fs::permissions(path, static_cast<fs::perms>(std::stoi(text_at(fixture, "mode"), nullptr, octal)));
    }
}

Watch::Watch(const json::object& assertions) : assertions_(assertions) {
    for (const auto& path : texts_at(assertions, "unchanged")) {
        if (!snapshots_.contains(path)) {
            backdate(path);
        }
        if ((snapshots_[path] = snapshot(path, max_compared_bytes)).size() > max_compared_bytes) {
            throw std::runtime_error(path + " is too large to compare");
        }
    }
}

json::array Watch::effects() const {
    json::array found;
    for (const auto& [path, before] : snapshots_) {
        if (snapshot(path, before.size()) != before) {
            found.emplace_back("changed:" + path);
        }
    }
    for (const auto& path : texts_at(assertions_, "absent")) {
        if (struct stat status{}; find_entry(path, status)) {
            found.emplace_back("present:" + path);
        }
    }
    for (const auto& pid : texts_at(assertions_, "alive")) {
        if (!is_alive(pid)) {
            found.emplace_back("dead:" + pid);
        }
    }
    return found;
}

json::object Watch::read() const {
    json::object texts;
    for (const auto& search : array_at(assertions_, "absent_line")) {
        if (const auto path = text_at(search.as_object(), "file"); fs::is_regular_file(path)) {
            texts[path] = to_utf8(read_file(path, max_searched_bytes));
        }
    }
    return {{"effects", effects()}, {"texts", texts}};
}

} // namespace crashlab::phase
