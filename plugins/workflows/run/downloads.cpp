#include "downloads.hpp"

#include <crashlab/workspace.hpp>

namespace crashlab::run {
namespace {

constexpr std::int64_t max_bytes = std::int64_t{1} << 30U;
constexpr std::size_t max_entries = 50'000;
constexpr std::size_t max_depth = 64;

Problem wrong_download(const std::string& message) {
    return {CRASHLAB_INVALID, "invalid_arguments", "--download: " + message};
}

/// Replaces whatever has the name, and follows no link that has it.
void replace_file(const fs::path& path, std::string_view content) {
    const auto draft = path.parent_path() / (".crashlab-" + random_hex(12));
    try {
        const Descriptor file(
            checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "write", path.native()));
        write_all(file.get(), content, path.native());
        fs::rename(draft, path);
    } catch (const std::system_error&) {
        ::unlink(draft.c_str());
        throw;
    }
}

/// What comes from the box is untrusted: only regular files are made, none executable, and only in new directories.
class Fetcher {
  public:
    Fetcher(const Download& download, const OpenStage& stage, const Desk& desk)
        : download_(download), stage_(stage), desk_(desk) {}

    json::object run() {
        const auto state = fetch({}, 0);
        json::object result{{"path", download_.remote}, {"state", state}};
        if (state == "saved") {
            result["saved"] = to_utf8(saved_.native());
            result["files"] = files_;
        }
        if (!left_out_.empty()) {
            result["left_out"] = std::move(left_out_);
        }
        return result;
    }

  private:
    std::string fetch(const std::string& suffix, std::size_t depth) {
        if (++entries_ > max_entries || depth > max_depth) {
            throw failure("download_too_large", quote(download_.remote) + " has too many files, or is too deep");
        }
        std::string content;
        const auto state = text_at(stage_.read(download_.remote + suffix, room_, content), "state");
        if (state == "regular") {
            room_ -= static_cast<std::int64_t>(content.size());
            save(suffix, content);
        } else if (state == "directory") {
            fetch_directory(suffix, content, depth);
        } else if (state == "oversized") {
            throw failure("download_too_large", quote(download_.remote) + " is larger than 1 GiB");
        }
        return state == "regular" || state == "directory" ? "saved" : state;
    }

    void fetch_directory(const std::string& suffix, std::string_view names, std::size_t depth) {
        if (!download_.local.empty()) {
            checked(::mkdir((download_.local.string() + suffix).c_str(), 0777), "make", download_.local.native());
            saved_ = download_.local;
        }
        for (const auto name : split(names, '\0')) {
            const auto child = suffix + "/" + std::string(name);
            // Git would run what the configuration in a downloaded repository names.
            const bool wanted = name != "." && name != ".." && name.find('/') == std::string_view::npos &&
                                to_utf8(name) == name && !equals_ignoring_case(name, ".git");
            if (!name.empty() && (!wanted || fetch(child, depth + 1) != "saved")) {
                left_out_.emplace_back(to_utf8(child.substr(1)));
            }
        }
    }

    void save(const std::string& suffix, std::string_view content) {
        ++files_;
        if (download_.local.empty()) {
            const auto path = desk_.publish("downloads/" + download_.remote + suffix, content);
            saved_ = path.substr(0, path.size() - suffix.size());
        } else {
            replace_file(download_.local.string() + suffix, content);
            saved_ = download_.local;
        }
    }

    const Download& download_;
    const OpenStage& stage_;
    const Desk& desk_;
    std::int64_t room_ = max_bytes;
    std::size_t entries_ = 0;
    std::size_t files_ = 0;
    fs::path saved_;
    json::array left_out_;
};

} // namespace

Download::Download(const std::string& written) : remote(written.substr(0, written.find('='))) {
    if (remote.size() < written.size()) {
        local = fs::absolute(written.size() > remote.size() + 1 ? written.substr(remote.size() + 1) : ".");
    }
}

void Download::place_in(const std::string& directory) {
    auto path = (fs::path(directory) / remote).lexically_normal().string();
    try {
        remote = workspace_path(path.ends_with('/') ? path.substr(0, path.size() - 1) : path);
    } catch (const Problem& problem) {
        throw wrong_download(problem.what());
    }
    if (local.empty()) {
        return;
    }
    local = local.has_filename() ? local : local.parent_path();
    if (fs::is_directory(local)) {
        throw wrong_download(local.string() + " is a directory; name a file, or a new directory");
    }
    if (!fs::is_directory(local.parent_path())) {
        throw wrong_download("there is no directory " + local.parent_path().string());
    }
}

json::object fetch(const Download& download, const OpenStage& stage, const Desk& desk) {
    return Fetcher(download, stage, desk).run();
}

} // namespace crashlab::run
