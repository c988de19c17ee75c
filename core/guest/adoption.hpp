#pragma once

#include "core/guest/launch.hpp"

#include <csignal>

// The supervisor's side of a warm start. After the backend's parcel (see crashlab/warm_link.hpp), the link carries:
//
//   supervisor: `ForkTerms`, with a pidfd of its own and the two ends for output
//   fork:       `fork_is_ready` and its process id, with its trap listener if it has one; or else what went wrong
//   supervisor: anything, once it has checked the fork. Only then does the agent's code run.
namespace crashlab::guest {

/// What `Command` says, less what a fork has from its template. Both ends are built together, so it travels as it is.
struct ForkTerms {
    struct Limit {
        decltype(RLIMIT_CORE) resource;
        rlimit value;
    };

    unsigned trap_groups = 0;
    std::size_t limit_count = 0;
    std::array<Limit, RLIM_NLIMITS> limits{};
};

/// What a template prints: the first alone, or the second and a cause.
inline constexpr std::string_view template_is_ready{"\0ready", 6};
inline constexpr std::string_view template_refuses{"\0refused ", 9};

inline constexpr std::string_view fork_is_ready = "ready ";

/// What a fork sends the supervisor if the agent does something that would have gone otherwise in a cold start.
inline constexpr int strayed_signal = SIGUSR1;

/// Gets a fork of the template as a child, and lets it run once it is seen to be confined as any child would be.
Child adopt_fork(const Descriptor& link, const Command& command);

/// Gives whether `strayed_signal` has come since the last call.
bool fork_has_strayed();

} // namespace crashlab::guest
