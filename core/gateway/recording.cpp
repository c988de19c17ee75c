#include "core/gateway/recording.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/json_text.hpp>
#include <crashlab/problem.hpp>
#include <deque>

namespace crashlab {
namespace {

constexpr std::size_t max_recording_bytes = std::size_t{256} << 20U;
constexpr std::string_view first_line = R"({"format": "crashlab.recording", "version": 1})";

using Entries = std::map<std::string, Recording::Entry>;

Entries read_entries(const fs::path& path) {
    Entries entries;
    const auto status = fs::symlink_status(path);
    if (!fs::exists(status)) {
        return entries;
    }
    const auto name = quote(path.filename().native());
    const auto text = fs::is_regular_file(status) ? read_file(path, max_recording_bytes) : "";
    const auto lines = split(text, '\n');
    if (!lines.front().starts_with(first_line)) {
        throw invalid(name + " is not a recording: that is a regular file that starts with " + std::string(first_line));
    }
    for (std::size_t index = 1; index < lines.size(); ++index) {
        try {
            if (!lines[index].empty()) {
                auto entry = parse_object(lines[index]);
                entries.try_emplace(std::string(text_of(entry.at("steps"))),
                                    Recording::Entry{std::move(entry.at("reply").as_object())});
            }
        } catch (const std::exception&) {
            throw invalid("line " + std::to_string(index + 1) + " of " + name + " is damaged; mend or remove it");
        }
    }
    return entries;
}

void replace_file(const fs::path& path, std::string_view text) {
    const auto draft = path.parent_path() / (".recording-" + random_hex(16));
    const Descriptor file(
        checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644), "write", path.native()));
    try {
        write_all(file.get(), text, path.native());
        checked(::fsync(file.get()), "write", path.native());
        fs::rename(draft, path);
    } catch (const std::exception&) {
        ::unlink(draft.c_str());
        throw;
    }
}

struct Shelf {
    std::mutex mutex;
    std::map<fs::path, std::size_t> numbers;
    std::deque<Recording> recordings;
};

Shelf& shelf() {
    static Shelf only;
    return only;
}

} // namespace

Recording::Recording(fs::path path) : path_(std::move(path)), entries_(read_entries(path_)) {}

std::optional<Recording::Entry> Recording::find(const std::string& steps) const {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(steps);
    return found != entries_.end() ? std::optional(found->second) : std::nullopt;
}

std::size_t Recording::steps_in_common(const std::string& steps) const {
    const auto wanted = split(steps, ' ');
    const auto shared_with = [&](Entries::const_iterator entry) {
        return static_cast<std::size_t>(std::ranges::mismatch(wanted, split(entry->first, ' ')).in1 - wanted.begin());
    };
    const std::scoped_lock lock(mutex_);
    const auto next = entries_.lower_bound(steps);
    return std::max(next != entries_.end() ? shared_with(next) : 0,
                    next != entries_.begin() ? shared_with(std::prev(next)) : 0);
}

void Recording::add(const std::string& steps, json::object reply) {
    const std::scoped_lock lock(mutex_);
    entries_.try_emplace(steps, Entry{std::move(reply), true});
}

void Recording::save_as(const fs::path& path) const {
    // Another command, such as another shard, may be adding to the same file.
    const Descriptor directory(
        checked(::open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "write", path.native()));
    checked(TEMP_FAILURE_RETRY(::flock(directory.get(), LOCK_EX)), "lock", path.native());
    auto merged = read_entries(path);
    {
        const std::scoped_lock lock(mutex_);
        merged.insert(entries_.begin(), entries_.end());
    }
    auto text = std::string(first_line) + "\n";
    for (const auto& [steps, entry] : merged) {
        text += sorted_json(json::object{{"reply", entry.reply}, {"steps", steps}}) + "\n";
    }
    if (text.size() > max_recording_bytes) {
        throw failure("local_io_error", "the recording " + quote(path.native()) + " would pass 256 MiB");
    }
    replace_file(path, text);
}

std::size_t open_recording(const fs::path& directory, const std::string& written) {
    const fs::path relative(written);
    const auto hidden = [](const fs::path& name) { return name.native().starts_with('.'); };
    if (relative.is_absolute() || relative.extension() != ".jsonl" || std::ranges::any_of(relative, hidden) ||
        written.find('\0') != std::string::npos) {
        throw invalid("a recording is a .jsonl file in or below the scenario's directory, and no part of its path "
                      "starts with a dot");
    }
    const auto path = (directory / relative).lexically_normal();
    if (std::error_code missing; fs::canonical(path.parent_path(), missing) != path.parent_path()) {
        throw invalid("the directory of " + quote(written) + " must exist, and not be reached through a link");
    }
    auto& open = shelf();
    const std::scoped_lock lock(open.mutex);
    if (!open.numbers.contains(path)) {
        open.recordings.emplace_back(path);
        open.numbers[path] = open.recordings.size() - 1;
    }
    return open.numbers[path];
}

Recording& recording_numbered(std::size_t number) {
    const std::scoped_lock lock(shelf().mutex);
    return shelf().recordings.at(number);
}

bool any_recording_is_open() {
    const std::scoped_lock lock(shelf().mutex);
    return !shelf().recordings.empty();
}

} // namespace crashlab
