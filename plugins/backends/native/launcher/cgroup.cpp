#include "cgroup.hpp"

#include "kernel_files.hpp"

#include <sched.h>

namespace crashlab::native {

void CgroupEntrances::add(int host_root, const std::string& path, bool unified, bool warm) {
    if (unified && !warm) {
        unified_ = open_at(host_root, "." + path, O_RDONLY | O_DIRECTORY);
    } else {
        task_lists_.push_back(open_at(host_root, "." + path + (unified ? "/cgroup.procs" : "/tasks"), O_WRONLY));
    }
}

std::vector<int> CgroupEntrances::task_lists() const {
    std::vector<int> numbers;
    numbers.reserve(task_lists_.size());
    for (const auto& tasks : task_lists_) {
        numbers.push_back(tasks.get());
    }
    return numbers;
}

void CgroupEntrances::enter() const {
    for (const auto& tasks : task_lists_) {
        write_all(tasks.get(), "0", "a cgroup's tasks");
    }
    checked(::unshare(CLONE_NEWCGROUP), "make a cgroup namespace");
}

} // namespace crashlab::native
