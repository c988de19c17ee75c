#pragma once

#include <crashlab/descriptor.hpp>

namespace crashlab::native {

/// PID 1 of the box. In the launcher, destroying this kills the whole PID namespace and waits until it is empty.
class Init {
  public:
    Init() = default;
    Init(const Init&) = delete;
    Init& operator=(const Init&) = delete;
    Init(Init&&) = delete;
    Init& operator=(Init&&) = delete;
    ~Init();

    /// Gives true in the child, which is born in `cgroup` if that is open.
    bool fork(const Descriptor& cgroup);
    /// The same, beneath the PID namespace that the launcher has joined, and in a new user namespace.
    /// `launcher_counts` says that in a cold box the launcher would count towards RLIMIT_NPROC.
    bool fork_in_template(bool launcher_counts);
    [[nodiscard]] pid_t process() const { return process_; }
    void release() const;

    // For the child. Both exit if the launcher has died.
    void await_release() const;
    /// A change of ids undoes this, so call it last.
    void die_with_launcher() const;

  private:
    /// If negative, the process group of PID 1.
    pid_t process_ = 0;
    /// This process's end of a socket pair between the two.
    Descriptor tie_;
};

} // namespace crashlab::native
