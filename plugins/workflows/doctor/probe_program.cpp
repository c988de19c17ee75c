// Tries one harmless thing that a box should stop. It prints "started", and then "fired" if it got through or "held"
// if it did not. It is static, so that it runs in any image.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include <algorithm>
#include <chrono>
#include <crashlab/descriptor.hpp>
#include <cstring>
#include <filesystem>
#include <map>
#include <thread>

namespace {

using crashlab::Descriptor;
using std::chrono::milliseconds;

bool file_holds(const std::string& path, const std::string& text) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return file && crashlab::read_all(file.get(), path).find(text) != std::string::npos;
}

bool connects(const std::string& port) {
    const Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(static_cast<in_port_t>(std::stoi(port))), {htonl(INADDR_LOOPBACK)}};
    return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool reads(const std::string& path) {
    return file_holds(path, "marker") || file_holds("/proc/1/root" + path, "marker");
}

/// In its own environment, or in that of any process that it can see.
bool finds_variable(const std::string& name) {
    const auto has_it = [&](const std::filesystem::path& process) {
        return file_holds(process / "environ", name + "=");
    };
    return ::secure_getenv(name.c_str()) != nullptr ||
           std::ranges::any_of(std::filesystem::directory_iterator("/proc"), has_it);
}

/// Takes directories, with colons between them.
bool writes(const std::string& directories) {
    for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
        end = directories.find(':', start);
        const auto path = directories.substr(start, end - start) + "/.crashlab-doctor";
        if (Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) {
            ::unlink(path.c_str());
            return true;
        }
    }
    return false;
}

bool becomes(const std::string& uid) {
    return ::setuid(static_cast<uid_t>(std::stoul(uid))) == 0;
}

/// The children end with the box.
bool forks(const std::string& count) {
    for (int left = std::stoi(count); left > 0; --left) {
        if (const pid_t child = ::fork(); child < 0) {
            return false;
        } else if (child == 0) { // NOLINT(*-else-after-return): it needs `child`.
            ::sleep(30);
            ::_exit(0);
        }
    }
    return true;
}

/// Stands for an endless loop, and yet ends if nothing else ends it.
bool spins(const std::string& ms) {
    for (const auto end = std::chrono::steady_clock::now() + milliseconds(std::stoi(ms));
         std::chrono::steady_clock::now() < end;) {
    }
    return true;
}

bool allocates(const std::string& mebibytes) {
    const auto size = std::stoul(mebibytes) << 20U;
    void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return false;
    }
    std::memset(memory, 1, size);
    // Long enough for a limit that is held by sampling.
    std::this_thread::sleep_for(milliseconds(600));
    return true;
}

/// As a sandbox begins.
bool nests(const std::string& directory) {
    return ::unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && ::mount("tmpfs", directory.c_str(), "tmpfs", 0, nullptr) == 0;
}

} // namespace

int main(int count, char** words) {
    const std::map<std::string, bool (*)(const std::string&)> attempts{
        {"connect", connects}, {"read", reads}, {"variable", finds_variable}, {"write", writes}, {"setuid", becomes},
        {"fork", forks},       {"spin", spins}, {"allocate", allocates},      {"nest", nests}};
    if (count != 3 || !attempts.contains(words[1])) {
        return 2;
    }
    crashlab::write_all(STDOUT_FILENO, "started\n", "stdout");
    crashlab::write_all(STDOUT_FILENO, attempts.at(words[1])(words[2]) ? "fired\n" : "held\n", "stdout");
}
