#include "core/guest/traps.hpp"

#include "core/guest/filters.hpp"
#include "core/guest/proc.hpp"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <crashlab/patterns.hpp>

namespace crashlab::guest {
namespace {

constexpr std::array<std::pair<unsigned, std::string_view>, 4> disk_points{{{trap::write, "disk write "},
                                                                            {trap::fsync, "disk fsync "},
                                                                            {trap::rename, "disk rename "},
                                                                            {trap::unlink, "disk unlink "}}};

bool could_match_point_starting(std::string_view pattern, std::string_view start) {
    const auto literal = pattern.substr(0, pattern.find('*'));
    return literal.starts_with(start) || (literal != pattern && start.starts_with(literal));
}

/// How many times this network namespace has found no route.
std::int64_t count_unroutable() {
    // A line of names, then a line of their values.
    const auto table = kernel_text("/proc/net/snmp").value_or("");
    const auto lines = split(table, '\n');
    const auto names = split(lines[0], ' ');
    const auto column = static_cast<std::size_t>(std::ranges::find(names, "OutNoRoutes") - names.begin());
    if (column == names.size()) {
        throw std::runtime_error("cannot read OutNoRoutes in /proc/net/snmp");
    }
    return leading_number(split(lines.at(1), ' ').at(column)) +
           labelled_number(kernel_text("/proc/net/snmp6").value_or(""), "Ip6OutNoRoutes").value_or(0);
}

} // namespace

Traps::Traps(Loop& loop, Channel& channel, Watch* watch, bool network, bool has_interface,
             std::vector<std::string> disk_patterns)
    : loop_(loop), channel_(channel), watch_(watch), disk_patterns_(std::move(disk_patterns)), traps_network_(network),
      has_interface_(has_interface), unroutable_at_start_(count_unroutable()) {
    for (const auto& [group, start] : disk_points) {
        for (const auto& pattern : disk_patterns_) {
            disk_groups_ |= could_match_point_starting(pattern, start) ? group : 0;
        }
    }
}

unsigned Traps::groups() const {
    unsigned groups = disk_groups_ | (traps_network_ ? trap::network : 0);
    groups |= has_interface_ ? trap::network | trap::messages : 0;
    if (watch_ != nullptr) {
        groups |= trap::shared_mapping | (watch_->races_with_removals() ? trap::rename | trap::unlink : 0);
    }
    return groups;
}

void Traps::attach(std::uint32_t process_id, Descriptor listener) {
    process_id_ = process_id;
    if (listener) {
        listener_ =
            std::make_unique<Source>(loop_, std::move(listener), [this](std::uint32_t events) { on_ready(events); });
    }
}

void Traps::on_ready(std::uint32_t events) {
    if ((events & EPOLLIN) == 0) {
        // Either the last process has gone, or a signal broke into the poll.
        listener_->want((events & EPOLLHUP) != 0 ? 0U : EPOLLIN);
        return;
    }
    seccomp_notif notice{};
    const int result = ::ioctl(listener_->get(), SECCOMP_IOCTL_NOTIF_RECV, &notice);
    if (result == 0) {
        decide(notice);
    } else if (errno != ENOENT && errno != EINTR) {
        checked(result, "receive", "a trapped call");
    }
}

void Traps::decide(const seccomp_notif& notice) {
    const TrappedCall call(notice);
    if (watch_ != nullptr && (call.group() & (trap::rename | trap::unlink)) != 0) {
        watch_->catch_up();
    }
    try {
        if (notice.data.nr == SYS_msync) {
            watch_->check_mapped_files();
        } else if (call.group() == trap::shared_mapping) {
            if (const auto file = call.file_open_for_writing()) {
                watch_->note_writable_mapping(file);
            }
        } else if (call.group() == trap::network ? refuse_if_outside(call, notice.id)
                                                 : hold_if_wanted(call, notice.id)) {
            return;
        }
    } catch (const std::system_error& error) {
        // The kernel has the last word on bad arguments. Only a mapping that goes unseen could hide a change.
        if (call.group() == trap::shared_mapping && error.code().value() != ENOENT && is_waiting(notice.id)) {
            watch_->note_writable_mapping(std::nullopt);
        }
        if (call.group() == trap::network && has_interface_ && error.code().value() == EACCES &&
            is_waiting(notice.id)) {
            throw std::runtime_error(std::string("cannot see where a program connects to: ") + error.what());
        }
    }
    answer(notice.id, 0);
}

bool Traps::is_waiting(std::uint64_t cookie) const {
    return ::ioctl(listener_->get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &cookie) == 0;
}

bool Traps::refuse_if_outside(const TrappedCall& call, std::uint64_t cookie) {
    const auto destination = call.outside_destination();
    if (destination) {
        channel_.send(Op::blocked, process_id_, {{"address", destination->address}, {"port", destination->port}});
        answer(cookie, ENETUNREACH);
    }
    return destination.has_value();
}

bool Traps::hold_if_wanted(const TrappedCall& call, std::uint64_t cookie) {
    const auto path = (call.group() & disk_groups_) != 0 ? call.workspace_target() : std::nullopt;
    if (!path) {
        return false;
    }
    const auto* kind = std::ranges::find(disk_points, call.group(), [](const auto& item) { return item.first; });
    const auto point = std::string(kind->second) + to_utf8(*path);
    if (std::ranges::none_of(disk_patterns_, [&](const auto& pattern) { return point_matches(pattern, point); }) ||
        !is_waiting(cookie)) {
        return false;
    }
    const auto id = channel_.new_id();
    held_[id] = cookie;
    channel_.send(Op::trapped, id, {{"point", point}});
    return true;
}

void Traps::resume(std::uint32_t id, int error) {
    if (const auto call = held_.extract(id)) {
        if (watch_ != nullptr) {
            watch_->catch_up();
        }
        answer(call.mapped(), error);
    }
}

void Traps::answer(std::uint64_t cookie, int error) {
    seccomp_notif_resp response{cookie, 0, -error, error == 0 ? __u32{SECCOMP_USER_NOTIF_FLAG_CONTINUE} : 0};
    // ENOENT means that the thread no longer waits.
    if (TEMP_FAILURE_RETRY(::ioctl(listener_->get(), SECCOMP_IOCTL_NOTIF_SEND, &response)) != 0 && errno != ENOENT) {
        checked(-1, "answer", "a trapped call");
    }
}

void Traps::report_unseen_attempts() {
    if (count_unroutable() > unroutable_at_start_) {
        channel_.send(Op::blocked, process_id_);
    }
}

} // namespace crashlab::guest
