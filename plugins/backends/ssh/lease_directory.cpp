#include "lease_directory.hpp"

#include "machine.hpp"
#include "message.hpp"

#include <sys/file.h>
#include <sys/un.h>

#include <crashlab/cache_home.hpp>
#include <crashlab/sha256.hpp>

namespace crashlab::ssh {
namespace {

constexpr std::string_view id_prefix = "lease-";
constexpr std::size_t id_digits = 12;
constexpr std::chrono::seconds patience{10};

Descriptor new_socket() {
    return Descriptor(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

int at_address(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket, const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    return TEMP_FAILURE_RETRY(call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
}

} // namespace

std::string lease_id(const Destination& destination, const std::string& remote_program) {
    struct stat program {};
    checked(::stat(remote_program.c_str(), &program), "find", remote_program);
    const json::array key{destination.host, destination.configuration, program.st_size, program.st_mtim.tv_sec};
    return std::string(id_prefix) + Sha256().add(json::serialize(key)).hex().substr(0, id_digits);
}

LeaseDirectory::LeaseDirectory(IfMissing if_missing) {
    const auto path = cache_home() / "leases" / machine_name();
    if (std::error_code unwritable; if_missing == IfMissing::make && path.is_absolute()) {
        fs::create_directories(path.parent_path(), unwritable);
        ::mkdir(path.c_str(), S_IRWXU);
    }
    directory_.reset(path.is_absolute() ? ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1);
    struct stat status {};
    if (::fstat(directory_.get(), &status) != 0 || status.st_uid != ::geteuid() ||
        (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        directory_.reset();
    }
    if (!directory_ && if_missing == IfMissing::make) {
        throw failure("lease_failed", "A lease needs " + quote(path.native()) +
                                          " to be a directory of yours with mode 700; or set XDG_CACHE_HOME");
    }
}

/// A socket's address is short, and the directory's own path need not be.
std::string LeaseDirectory::path_of(const std::string& id) const {
    return "/proc/self/fd/" + std::to_string(directory_.get()) + "/" + id;
}

Descriptor LeaseDirectory::dial(const std::string& id) const {
    auto socket = new_socket();
    set_patience(socket.get(), patience);
    return directory_ && at_address(::connect, socket, path_of(id)) == 0 ? std::move(socket) : Descriptor();
}

/// Keeps a sweep from taking a socket that is bound and not yet listening.
Descriptor LeaseDirectory::lock() const {
    Descriptor held(checked(::openat(directory_.get(), ".", O_RDONLY | O_CLOEXEC), "open the directory of leases"));
    checked(TEMP_FAILURE_RETRY(::flock(held.get(), LOCK_EX)), "lock the directory of leases");
    return held;
}

Descriptor LeaseDirectory::call(const std::string& id, const json::object& request) const {
    try {
        auto socket = dial(id);
        send_object(socket.get(), request);
        return socket;
    } catch (const StreamEnded&) {
        return {};
    }
}

std::optional<json::object> LeaseDirectory::describe(const std::string& id) const {
    try {
        return receive_object(call(id, {{"do", "describe"}}).get());
    } catch (const StreamEnded&) {
        return std::nullopt;
    }
}

std::vector<std::string> LeaseDirectory::ids() const {
    std::vector<std::string> found;
    std::error_code missing;
    for (const auto& entry : fs::directory_iterator(path_of("."), missing)) {
        const std::string name = entry.path().filename();
        if (name.starts_with(id_prefix) && name.size() == id_prefix.size() + id_digits && entry.is_socket(missing)) {
            found.push_back(name);
        }
    }
    std::ranges::sort(found);
    return found;
}

std::vector<std::string> LeaseDirectory::sweep() const {
    const auto held = directory_ ? lock() : Descriptor();
    auto dead = ids();
    std::erase_if(dead, [&](const std::string& id) { return static_cast<bool>(dial(id)); });
    for (const auto& id : dead) {
        remove(id);
    }
    return dead;
}

Descriptor LeaseDirectory::listen(const std::string& id) const {
    const auto held = lock();
    if (dial(id)) {
        return {};
    }
    remove(id);
    auto socket = new_socket();
    checked(at_address(::bind, socket, path_of(id)), "make the socket of", id);
    checked(::listen(socket.get(), SOMAXCONN), "listen for", id);
    return socket;
}

void LeaseDirectory::remove(const std::string& id) const {
    ::unlinkat(directory_.get(), id.c_str(), 0);
}

} // namespace crashlab::ssh
