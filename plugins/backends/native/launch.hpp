#pragma once

#include "identity.hpp"

#include <crashlab/descriptor.hpp>

namespace crashlab::native {

/// The plugin's side of one launcher process; see handshake.hpp. The box ends with this object, or with the lab.
class Launch {
  public:
    Launch(std::string launcher, std::string_view specification, int inputs);
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;
    Launch(Launch&&) = delete;
    Launch& operator=(Launch&&) = delete;
    ~Launch();

    /// Returns once the supervisor runs. `identity` is null for a warm box, which has its template's.
    void start(const Identity* identity, std::string_view cgroups);
    /// For a template that has started: its PID 1, whose id no other process can take until `end`.
    pid_t template_process();
    Descriptor take_channel() { return std::move(channel_); }

    /// Kills the box's processes, and throws unless they are known to be gone.
    void end();

  private:
    void throw_if_failed();

    std::string launcher_;
    Descriptor channel_, control_, errors_;
    /// 0 once it is not to be waited for here.
    pid_t process_ = 0;
};

} // namespace crashlab::native
