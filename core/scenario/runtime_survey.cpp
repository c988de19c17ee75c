#include "core/scenario/runtime_survey.hpp"

#include <sys/stat.h>

#include <crashlab/abi/host.h>

#include <crashlab/text.hpp>
#include <ctime>
#include <map>
#include <mutex>

#include "core/scenario/runtime_cache.hpp"
#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

constexpr std::string_view format_version = "1";
constexpr std::size_t most_surveys = 256;
constexpr std::size_t max_survey_bytes = std::size_t{256} << 20U;
/// A directory changed this recently could change again under the same timestamp.
constexpr std::time_t settling_seconds = 2;

// A survey is kept as records, each a kind, a text and a NUL. The digest comes last, and so marks a whole one.
enum Kind : char {
    directory_stamp = 'd',
    withheld = 'w',
    certificate = 'c',
    outward_link = 'l',
    source_count = 's',
    compiled_count = 'b',
    digest = 'h'
};

/// Adding, removing or renaming an entry moves its directory's change time, which no program can set back.
struct Stamp {
    explicit Stamp(const char* directory) { ::lstat(directory, &status); }

    [[nodiscard]] std::string text() const {
        return std::to_string(status.st_ino) + "." + std::to_string(status.st_ctim.tv_sec) + "." +
               std::to_string(status.st_ctim.tv_nsec);
    }

    struct stat status {};
};

class Walk {
  public:
    Walk(const fs::path& top, Recheck recheck) : top_(top), recheck_(recheck) {
        enter(top);
        record(source_count, std::to_string(sources_));
        record(compiled_count, std::to_string(compiled_));
        record(digest, python_names_.hex());
    }

    [[nodiscard]] const std::string& records() const { return records_; }
    [[nodiscard]] bool settled() const { return last_change_ + settling_seconds <= began_; }

  private:
    void record(Kind kind, const std::string& text) { records_.append(1, kind).append(text).append(1, '\0'); }

    void enter(const fs::path& directory) {
        const Stamp stamp(directory.c_str());
        if (recheck_ == Recheck::every_directory || directory == top_) {
            last_change_ = std::max(last_change_, stamp.status.st_ctim.tv_sec);
            record(directory_stamp, stamp.text() + directory.native());
        }
        // Root's box is another user, which can neither reach such a directory's files nor cover them.
        if (::geteuid() == 0 && (stamp.status.st_mode & S_IXOTH) == 0) {
            return;
        }
        std::error_code unreadable;
        std::vector<fs::directory_entry> children(fs::directory_iterator(directory, unreadable), {});
        std::ranges::sort(
            children, {}, [](const auto& child) -> const auto& { return child.path().native(); });
        for (const auto& child : children) {
            visit(child);
        }
    }

    void visit(const fs::directory_entry& child) {
        const auto& path = child.path().native();
        const auto name = std::string_view(path).substr(path.rfind('/') + 1);
        std::error_code gone;
        if (name.starts_with(".env") || name == ".git" || (!child.is_symlink(gone) && child.is_other(gone))) {
            record(withheld, path);
        } else if (child.is_symlink(gone)) {
            if (!is_within((child.path().parent_path() / fs::read_symlink(path, gone)).lexically_normal(), top_)) {
                record(outward_link, path);
            }
        } else if (child.is_directory(gone)) {
            if (name.ends_with(".dist-info")) {
                python_names_.add(path);
            }
            enter(path);
        } else if (name.ends_with(".py")) {
            ++sources_;
            python_names_.add(path);
        } else if (name.ends_with(".pyc") && name.find(".opt-") == std::string_view::npos) {
            ++compiled_;
        } else if (is_certificate_name(name)) {
            record(certificate, path);
        }
    }

    const fs::path& top_;
    Recheck recheck_;
    std::time_t began_ = std::time(nullptr);
    std::time_t last_change_ = 0;
    std::string records_;
    std::size_t sources_ = 0;
    std::size_t compiled_ = 0;
    Sha256 python_names_;
};

bool still_stands(const std::string& records) {
    if (!records.ends_with('\0')) {
        return false;
    }
    bool whole = false;
    for (const auto record : split(records, '\0')) {
        whole = whole || record.starts_with(digest);
        if (const auto path = record.find('/');
            record.starts_with(directory_stamp) &&
            (path == std::string_view::npos || Stamp(&record[path]).text() != record.substr(1, path - 1))) {
            return false;
        }
    }
    return whole;
}

Survey parse(std::string_view records) {
    Survey found;
    records.remove_suffix(1);
    for (const auto record : split(records, '\0')) {
        const auto text = record.substr(1);
        if (record[0] == withheld) {
            found.withheld.emplace_back(text);
        } else if (record[0] == certificate) {
            found.certificates.emplace_back(text);
        } else if (record[0] == outward_link) {
            found.outward_links.emplace_back(text);
        } else if (record[0] == source_count) {
            found.python_sources = std::stoul(std::string(text));
        } else if (record[0] == compiled_count) {
            found.compiled_sources = std::stoul(std::string(text));
        } else if (record[0] == digest) {
            found.python_digest = text;
        }
    }
    return found;
}

Survey recall_or_walk(const fs::path& directory, Recheck recheck, const std::string& key) {
    const Cache cache("surveys", most_surveys);
    try {
        if (const auto entry = cache.find(key)) {
            if (const auto records = read_file(*entry, max_survey_bytes); still_stands(records)) {
                return parse(records);
            }
        }
    } catch (const std::exception& error) {
        log_line(CRASHLAB_LOG_DEBUG, error.what());
    }
    log_line(CRASHLAB_LOG_DEBUG, "walking " + directory.string());
    const Walk walk(directory, recheck);
    try {
        if (walk.settled() && cache.open()) {
            cache.store(key, [&](const fs::path& draft) { write_new_file(draft, walk.records()); });
        }
    } catch (const std::exception& error) {
        log_line(CRASHLAB_LOG_DEBUG, error.what());
    }
    return parse(walk.records());
}

} // namespace

bool is_certificate_name(std::string_view name) {
    return name.ends_with(".pem") || name.ends_with(".crt") || name == "cacerts.txt";
}

const Survey& survey(const fs::path& directory, Recheck recheck) {
    static std::mutex mutex;
    static std::map<std::string, Survey> surveys;
    const auto key =
        Sha256().add(format_version).add(recheck == Recheck::top_only ? "top" : "all").add(directory.native()).hex();
    const std::scoped_lock lock(mutex);
    if (!surveys.contains(key)) {
        surveys.emplace(key, recall_or_walk(directory, recheck, key));
    }
    return surveys.at(key);
}

} // namespace crashlab
