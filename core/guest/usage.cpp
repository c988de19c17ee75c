#include "core/guest/usage.hpp"

#include "core/guest/proc.hpp"
#include "core/guest/tree.hpp"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <crashlab/text.hpp>
#include <ctime>
#include <memory>

namespace crashlab::guest {
namespace {

constexpr std::int64_t kib = 1024;

std::string directory_of(int pid) {
    return "/proc/" + std::to_string(pid);
}

/// A process can end at any moment, and then has nothing to list.
void for_each_name_if_any(const std::string& path, const std::function<void(int, const char*)>& visit) {
    try {
        for_each_name(AT_FDCWD, path.c_str(), visit);
    } catch (const std::system_error&) {
        return;
    }
}

std::int64_t bytes_at(std::string_view text, std::initializer_list<std::string_view> labels) {
    std::int64_t total = 0;
    for (const auto label : labels) {
        total += labelled_number(text, label).value_or(0) * kib;
    }
    return total;
}

struct Task {
    std::string directory;
    std::string status;
};

/// A process whose first thread has ended shows its memory only through the others.
Task live_task(int pid) {
    const auto task_at = [](const std::string& path) { return Task{path, kernel_text(path + "/status").value_or("")}; };
    auto task = task_at(directory_of(pid));
    if (!labelled_number(task.status, "RssAnon:")) {
        const auto threads = task.directory + "/task";
        for_each_name_if_any(threads, [&](int, const char* name) {
            if (!labelled_number(task.status, "RssAnon:")) {
                task = task_at(child_path(threads, name));
            }
        });
    }
    return task;
}

std::int64_t tmpfs_bytes() {
    std::int64_t total = 0;
    std::set<dev_t> counted;
    for (const char* place : writable_places) {
        Status status{};
        struct statfs filesystem {};
        if (::stat(place, &status) == 0 && counted.insert(status.st_dev).second && ::statfs(place, &filesystem) == 0 &&
            filesystem.f_type == TMPFS_MAGIC) {
            total += static_cast<std::int64_t>(filesystem.f_blocks - filesystem.f_bfree) * filesystem.f_bsize;
        }
    }
    return total;
}

std::int64_t system_v_bytes() {
    shm_info info{};
    ::shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&info));
    return static_cast<std::int64_t>(info.shm_rss + info.shm_swp) * ::getpagesize();
}

/// True between vfork and exec.
bool borrows_parents_memory(int pid, const Task& task) {
    const auto parent = labelled_number(task.status, "PPid:").value_or(0);
    return ::syscall(SYS_kcmp, pid, parent, KCMP_VM, 0, 0) == 0;
}

} // namespace

std::vector<int> list_processes() {
    std::vector<int> processes;
    for_each_name(AT_FDCWD, "/proc", [&](int, const char* name) {
        if (const auto pid = leading_number(name); pid > 1) {
            processes.push_back(static_cast<int>(pid));
        }
    });
    return processes;
}

std::chrono::microseconds cpu_time(const std::vector<int>& processes) {
    // utime, stime, cutime and cstime, counted from the bracket that ends the program's name.
    constexpr std::size_t first_time = 12;
    constexpr std::size_t last_time = 15;
    std::int64_t ticks = 0;
    for (const int pid : processes) {
        const auto text = kernel_text(directory_of(pid) + "/stat").value_or("");
        const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
        for (auto field = first_time; field <= last_time && field < fields.size(); ++field) {
            ticks += leading_number(fields[field]);
        }
    }
    rusage reaped{};
    ::getrusage(RUSAGE_CHILDREN, &reaped);
    using std::chrono::microseconds;
    using std::chrono::seconds;
    return microseconds(seconds(ticks)) / ::sysconf(_SC_CLK_TCK) +
           seconds(reaped.ru_utime.tv_sec + reaped.ru_stime.tv_sec) +
           microseconds(reaped.ru_utime.tv_usec + reaped.ru_stime.tv_usec);
}

std::chrono::microseconds own_cpu_time() {
    static_assert(CLOCKS_PER_SEC == std::micro::den);
    return std::chrono::microseconds(std::clock());
}

std::int64_t lasting_bytes() {
    return tmpfs_bytes() + system_v_bytes();
}

void MemoryGauge::find_memfds(const std::vector<int>& processes) {
    constexpr std::int64_t block_size = 512;
    memfds_.clear();
    memfd_bytes_ = 0;
    for (const int pid : processes) {
        for_each_name_if_any(live_task(pid).directory + "/fd", [&](int directory, const char* name) {
            constexpr std::string_view prefix = "/memfd:";
            std::array<char, prefix.size()> start{};
            Status file{};
            if (::readlinkat(directory, name, start.data(), start.size()) > 0 && std::ranges::equal(start, prefix) &&
                ::fstatat(directory, name, &file, 0) == 0 && file.st_blocks > 0 && memfds_.insert(file.st_ino).second) {
                memfd_bytes_ += file.st_blocks * block_size;
            }
        });
    }
}

/// This process's share of shared anonymous mappings, and of memfds that are mapped but no longer open.
std::int64_t MemoryGauge::nameless_shared_memory(const std::string& process) const {
    const auto close = [](FILE* file) { static_cast<void>(std::fclose(file)); };
    // A line at a time, since the whole can run to tens of megabytes.
    const std::unique_ptr<FILE, decltype(close)> maps(std::fopen((process + "/smaps").c_str(), "re"));
    std::int64_t total = 0;
    bool counts = false;
    for (std::array<char, 8192> buffer{}; maps && std::fgets(buffer.data(), buffer.size(), maps.get()) != nullptr;) {
        const std::string_view line = buffer.data();
        if (line.find('-') < line.find(' ')) {
            // ADDRESSES PERMISSIONS OFFSET DEVICE INODE NAME
            auto fields = split(line, ' ');
            std::erase(fields, "");
            counts = fields.size() > 5 && fields[1].ends_with('s') &&
                     (fields[5] == "/dev/zero" || fields[5].starts_with("[anon_shmem:") ||
                      (fields[5].starts_with("/memfd:") &&
                       !memfds_.contains(static_cast<std::uint64_t>(leading_number(fields[4])))));
        } else if (counts) {
            total += bytes_at(line, {"Pss:"});
        }
    }
    return total;
}

std::int64_t MemoryGauge::upper_bound(const std::vector<int>& processes) {
    // Going through every descriptor is the slow part.
    constexpr unsigned samples_per_memfd_search = 4;
    if (++samples_ % samples_per_memfd_search == 0) {
        find_memfds(processes);
    }
    std::int64_t total = lasting_bytes() + memfd_bytes_;
    for (const int pid : processes) {
        const auto task = live_task(pid);
        total += bytes_at(task.status, {"RssAnon:", "RssShmem:", "VmSwap:"});
        peak_file_backed_ = std::max(peak_file_backed_, bytes_at(task.status, {"RssFile:"}));
    }
    return total;
}

std::int64_t MemoryGauge::exact(const std::vector<int>& processes) {
    find_memfds(processes);
    std::int64_t total = lasting_bytes() + memfd_bytes_;
    for (const int pid : processes) {
        const auto task = live_task(pid);
        if (borrows_parents_memory(pid, task)) {
            continue;
        }
        if (const auto shares = kernel_text(task.directory + "/smaps_rollup")) {
            total += bytes_at(*shares, {"Pss_Anon:", "SwapPss:"});
            total += bytes_at(*shares, {"Pss_Shmem:"}) > 0 ? nameless_shared_memory(task.directory) : 0;
        } else {
            // Either it has just ended, and this finds nothing, or it runs a program that cannot be read.
            total += bytes_at(live_task(pid).status, {"RssAnon:", "RssShmem:", "VmSwap:"});
        }
    }
    return total;
}

} // namespace crashlab::guest
