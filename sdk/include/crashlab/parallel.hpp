#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace crashlab {

/// Calls `work(index)` for each index below `count`, on up to `jobs` threads. The first exception stops the handing
/// out of more, and is thrown once all have ended.
template <typename Work>
void for_each_in_parallel(std::size_t count, std::size_t jobs, Work work) {
    std::atomic<std::size_t> next = 0;
    std::once_flag first;
    std::exception_ptr broken;
    const auto take_turns = [&] {
        try {
            for (auto index = next++; index < count; index = next++) {
                work(index);
            }
        } catch (...) {
            next = count;
            std::call_once(first, [&] { broken = std::current_exception(); });
        }
    };
    {
        std::vector<std::jthread> others;
        while (others.size() + 1 < std::min(count, jobs)) {
            others.emplace_back(take_turns);
        }
        take_turns();
    }
    if (broken) {
        std::rethrow_exception(broken);
    }
}

} // namespace crashlab
