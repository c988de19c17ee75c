#include "core/guest/trapped_call.hpp"

#include "core/guest/filters.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <climits>
#include <cstring>

namespace crashlab::guest {
namespace {

std::optional<Destination> destination(int family, const void* address, in_port_t port) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return Destination{::inet_ntop(family, address, text.data(), text.size()), ntohs(port)};
}

std::optional<Destination> if_outside(in_addr address, in_port_t port) {
    const auto number = ntohl(address.s_addr);
    const bool inside = number == INADDR_ANY || number >> unsigned{IN_CLASSA_NSHIFT} == IN_LOOPBACKNET;
    return inside ? std::nullopt : destination(AF_INET, &address, port);
}

std::optional<Destination> if_outside(const in6_addr& address, in_port_t port) {
    if (IN6_IS_ADDR_V4MAPPED(&address)) {
        return if_outside(in_addr{address.s6_addr32[3]}, port);
    }
    const bool inside = IN6_IS_ADDR_LOOPBACK(&address) || IN6_IS_ADDR_UNSPECIFIED(&address);
    return inside ? std::nullopt : destination(AF_INET6, &address, port);
}

template <typename Address>
Address address_from(std::string_view bytes) {
    Address address{};
    std::memcpy(&address, bytes.data(), std::min(bytes.size(), sizeof address));
    return address;
}

std::optional<std::string> within_workspace(const std::string& path) {
    const auto root = std::string(workspace_root) + '/';
    if (path.starts_with(root)) {
        return path.substr(root.size());
    }
    return path == workspace_root ? std::optional<std::string>(".") : std::nullopt;
}

Status status_behind(const std::string& link) {
    Status status{};
    checked(::stat(link.c_str(), &status), "stat", link);
    return status;
}

} // namespace

TrappedCall::TrappedCall(const seccomp_notif& notice)
    : call_(notice.data), shape_(shape_of(call_)), thread_("/proc/" + std::to_string(notice.pid)) {}

TrappedCall::Shape TrappedCall::shape_of(const seccomp_data& call) {
    switch (call.nr) {
    case SYS_connect:
        return {trap::network, -1, 1};
    case SYS_sendto:
        return {trap::network, -1, 4};
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return {trap::network, -1, 1};
    case SYS_mmap:
        return {trap::shared_mapping, 4};
    case SYS_write:
    case SYS_pwrite64:
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_sendfile:
        return {trap::write, 0};
    case SYS_copy_file_range:
    case SYS_splice:
        return {trap::write, 2};
    case SYS_fsync:
    case SYS_fdatasync:
        return {trap::fsync, 0};
    case SYS_renameat:
    case SYS_renameat2:
        return {trap::rename, 2, 3};
    case SYS_unlinkat:
        return (call.args[2] & AT_REMOVEDIR) != 0 ? Shape{trap::unlink} : Shape{trap::unlink, 0, 1};
#ifdef SYS_rename
    case SYS_rename:
        return {trap::rename, -1, 1};
    case SYS_unlink:
        return {trap::unlink, -1, 0};
    case SYS_rmdir:
        return {trap::unlink};
#endif
    default:
        return {};
    }
}

std::uint64_t TrappedCall::argument(int index) const {
    return std::span(call_.args)[static_cast<std::size_t>(index)];
}

std::string TrappedCall::descriptor_link() const {
    const int number = shape_.descriptor < 0 ? AT_FDCWD : static_cast<int>(argument(shape_.descriptor));
    return thread_ + (number == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(number));
}

/// Stops short at memory that is not mapped. Container runtimes allow this where they refuse process_vm_readv.
std::string TrappedCall::read_memory(std::uint64_t address, std::size_t max_bytes) const {
    const Descriptor memory(checked(::open((thread_ + "/mem").c_str(), O_RDONLY | O_CLOEXEC), "open", thread_));
    std::string bytes(max_bytes, '\0');
    const auto count = ::pread(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address));
    bytes.resize(static_cast<std::size_t>(checked(count, "read", thread_)));
    return bytes;
}

std::optional<Destination> TrappedCall::outside_destination() const {
    if (call_.nr == SYS_connect || call_.nr == SYS_sendto) {
        return outside_destination_at(argument(shape_.pointer), static_cast<socklen_t>(argument(shape_.pointer + 1)));
    }
    const auto count = call_.nr == SYS_sendmmsg ? std::min<unsigned>(static_cast<unsigned>(argument(2)), IOV_MAX) : 1;
    const auto headers = read_memory(argument(shape_.pointer), count * sizeof(mmsghdr));
    for (std::size_t start = 0; start < headers.size(); start += sizeof(mmsghdr)) {
        const auto header = address_from<msghdr>(std::string_view(headers).substr(start));
        if (auto found =
                outside_destination_at(reinterpret_cast<std::uintptr_t>(header.msg_name), header.msg_namelen)) {
            return found;
        }
    }
    return std::nullopt;
}

std::optional<Destination> TrappedCall::outside_destination_at(std::uint64_t address, std::size_t size) const {
    if (address == 0 || size < sizeof(sockaddr_in)) {
        return std::nullopt;
    }
    const auto bytes = read_memory(address, std::min(size, sizeof(sockaddr_in6)));
    // UDP sends to an address with no family as if it were IPv4.
    if (const auto ipv4 = address_from<sockaddr_in>(bytes);
        ipv4.sin_family == AF_INET || (ipv4.sin_family == AF_UNSPEC && call_.nr != SYS_connect)) {
        return if_outside(ipv4.sin_addr, ipv4.sin_port);
    }
    const auto ipv6 = address_from<sockaddr_in6>(bytes);
    return ipv6.sin6_family == AF_INET6 ? if_outside(ipv6.sin6_addr, ipv6.sin6_port) : std::nullopt;
}

/// The path argument with its parent resolved as the thread would resolve it. The last name is not followed.
std::string TrappedCall::named_path() const {
    auto path = read_memory(argument(shape_.pointer), PATH_MAX);
    path.resize(std::strlen(path.c_str()));
    path.resize(path.find_last_not_of('/') + 1);
    if (constexpr std::string_view self = "/proc/self/"; path.starts_with(self)) {
        path = child_path(thread_, path.substr(self.size()));
    } else {
        path = path.starts_with('/') ? thread_ + "/root" + path : child_path(descriptor_link(), path);
    }
    const auto slash = path.rfind('/');
    const Descriptor parent(checked(::open(path.substr(0, slash).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC), "open"));
    return link_target(AT_FDCWD, ("/proc/self/fd/" + std::to_string(parent.get())).c_str()) + path.substr(slash);
}

std::optional<std::string> TrappedCall::workspace_target() const {
    if (shape_.pointer >= 0) {
        return within_workspace(named_path());
    }
    if (shape_.descriptor < 0) {
        return std::nullopt;
    }
    const auto link = descriptor_link();
    auto path = within_workspace(link_target(AT_FDCWD, link.c_str()));
    if (!path) {
        return std::nullopt;
    }
    // A directory's fsync is what makes a rename durable, so it is a point too.
    const auto status = status_behind(link);
    const bool on_disk = S_ISREG(status.st_mode) || (S_ISDIR(status.st_mode) && group() == trap::fsync);
    return on_disk && status.st_nlink > 0 ? path : std::nullopt;
}

std::optional<Status> TrappedCall::file_open_for_writing() const {
    // The link's own permissions show how the file was opened.
    const auto link = descriptor_link();
    const bool writable = (status_at(AT_FDCWD, link.c_str()).st_mode & S_IWUSR) != 0;
    return writable ? std::optional(status_behind(link)) : std::nullopt;
}

} // namespace crashlab::guest
