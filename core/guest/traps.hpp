#pragma once

#include "core/guest/channel.hpp"
#include "core/guest/trapped_call.hpp"
#include "core/guest/watch.hpp"

#include <memory>

namespace crashlab::guest {

/// Answers the trapped system calls of one lead process and its descendants.
class Traps {
  public:
    /// `watch` may be null. In a box that `has_interface`, the kernel would refuse no address, so every call that names
    /// one is trapped.
    Traps(Loop& loop, Channel& channel, Watch* watch, bool network, bool has_interface,
          std::vector<std::string> disk_patterns);

    /// The calls that need trapping, as bits from filters.hpp.
    [[nodiscard]] unsigned groups() const;
    void attach(std::uint32_t process_id, Descriptor listener);
    /// Lets a held call go on, or fails it if `error` is not 0.
    void resume(std::uint32_t id, int error);
    /// Reports attempts on the outside that no trap saw, such as by sendmsg.
    void report_unseen_attempts();

  private:
    void on_ready(std::uint32_t events);
    void decide(const seccomp_notif& notice);
    [[nodiscard]] bool is_waiting(std::uint64_t cookie) const;
    bool refuse_if_outside(const TrappedCall& call, std::uint64_t cookie);
    bool hold_if_wanted(const TrappedCall& call, std::uint64_t cookie);
    void answer(std::uint64_t cookie, int error);

    Loop& loop_;
    Channel& channel_;
    Watch* watch_;
    std::vector<std::string> disk_patterns_;
    unsigned disk_groups_ = 0;
    bool traps_network_;
    bool has_interface_;
    std::int64_t unroutable_at_start_;
    std::uint32_t process_id_ = 0;
    std::unique_ptr<Source> listener_;
    /// The kernel's cookie for each call that waits for the lab.
    std::map<std::uint32_t, std::uint64_t> held_;
};

} // namespace crashlab::guest
