#pragma once

#include <cstdint>
#include <span>

// Seccomp programs, which make_filters.cpp writes at build time.
namespace crashlab::guest {

/// The groups of system calls that a trap filter can hand to the supervisor. They combine as bits.
namespace trap {
inline constexpr unsigned network = 1U << 0U;
inline constexpr unsigned write = 1U << 1U;
inline constexpr unsigned fsync = 1U << 2U;
inline constexpr unsigned rename = 1U << 3U;
inline constexpr unsigned unlink = 1U << 4U;
inline constexpr unsigned shared_mapping = 1U << 5U;
inline constexpr unsigned messages = 1U << 6U;
inline constexpr unsigned all = (1U << 7U) - 1;
} // namespace trap

/// Each item is one `sock_filter`.
using FilterProgram = std::span<const std::uint64_t>;

FilterProgram denylist_program(bool nested);
FilterProgram trap_program(unsigned groups);

} // namespace crashlab::guest
