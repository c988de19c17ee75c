#include "core/guest/directory_log.hpp"

#include <sys/inotify.h>
#include <sys/ioctl.h>

#include <cstring>

namespace crashlab::guest {
namespace {

constexpr std::size_t max_memory = std::size_t{8} << 20U;
constexpr std::size_t memory_per_directory = 160;
constexpr std::uint32_t appearing = IN_CREATE | IN_MOVED_TO;
constexpr std::uint32_t leaving = IN_DELETE | IN_MOVED_FROM;

} // namespace

DirectoryLog::DirectoryLog(Loop& loop, std::function<void(const Event&)> on_event)
    : on_event_(std::move(on_event)),
      inotify_(loop, Descriptor(checked(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC), "inotify_init1")),
               [this](std::uint32_t) { catch_up(); }) {}

void DirectoryLog::follow(int directory, const std::string& path) {
    if (memory_ > max_memory) {
        throw std::system_error(ENOMEM, std::generic_category());
    }
    const auto link = "/proc/self/fd/" + std::to_string(directory);
    const int number = checked(::inotify_add_watch(inotify_.get(), link.c_str(), appearing | leaving), "watch", path);
    const auto key = path.empty() ? path : path + '/';
    // Either may be known already, from a scan that ran ahead of the events.
    if (const auto known = paths_.find(number); known != paths_.end()) {
        memory_ -= known->second->first.size() + memory_per_directory;
        numbers_.erase(known->second);
    }
    const auto [entry, is_new] = numbers_.try_emplace(key, number);
    if (is_new) {
        memory_ += key.size() + memory_per_directory;
    } else {
        ::inotify_rm_watch(inotify_.get(), entry->second);
        paths_.erase(std::exchange(entry->second, number));
    }
    paths_[number] = entry;
}

void DirectoryLog::forget(const std::string& path) {
    const auto prefix = path + '/';
    for (auto entry = numbers_.lower_bound(prefix); entry != numbers_.end() && entry->first.starts_with(prefix);) {
        ::inotify_rm_watch(inotify_.get(), entry->second);
        paths_.erase(entry->second);
        memory_ -= entry->first.size() + memory_per_directory;
        entry = numbers_.erase(entry);
    }
}

void DirectoryLog::catch_up() {
    // Only what is queued now, so that a busy agent cannot keep the supervisor here.
    int queued = 0;
    checked(::ioctl(inotify_.get(), FIONREAD, &queued), "measure", "the inotify queue");
    Block block; // NOLINT(*-member-init): filled by read.
    for (ssize_t left = queued; left > 0;) {
        const auto count = checked(::read(inotify_.get(), block.data(), block.size()), "read", "the inotify queue");
        left -= count;
        for (std::string_view rest(block.data(), static_cast<std::size_t>(count)); !rest.empty();) {
            inotify_event event{};
            std::memcpy(&event, rest.data(), sizeof event);
            const auto padded_name = rest.substr(sizeof event, event.len);
            report(event.wd, event.mask, padded_name.substr(0, padded_name.find('\0')));
            rest.remove_prefix(sizeof event + event.len);
        }
    }
}

void DirectoryLog::report(int number, std::uint32_t mask, std::string_view name) {
    overflowed_ = overflowed_ || (mask & IN_Q_OVERFLOW) != 0;
    const auto directory = paths_.find(number);
    if (directory == paths_.end() || (mask & (appearing | leaving)) == 0) {
        return;
    }
    const Event event{directory->second->first + std::string(name), (mask & IN_ISDIR) != 0};
    if (event.is_directory && (mask & leaving) != 0) {
        forget(event.path);
    }
    on_event_(event);
}

} // namespace crashlab::guest
