#include "system_view.hpp"

#include "entries.hpp"
#include "mount.hpp"

#include <fnmatch.h>
#include <sys/mount.h>

#include <algorithm>
#include <crashlab/box_layout.hpp>

namespace crashlab::native {
namespace {

constexpr std::array programs{"usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"};

/// Parts of /usr that hold this host's settings (a global npmrc) or people's projects.
constexpr std::array hidden{"usr/etc", "usr/local/etc", "usr/src", "usr/local/src"};

/// Patterns for the entries of /etc that programs need, and that hold no credential.
constexpr std::array settings{"alternatives", "crypto-policies", "fonts",     "java",       "java-*",
                              "ld-musl-*",    "ld.so.cache",     "localtime", "mime.types", "os-release",
                              "protocols",    "python3.*",       "services",  "timezone"};

/// Their parents also hold private keys.
constexpr std::array certificates{
    "etc/ssl/certs",     "etc/ssl/cert.pem",     "etc/ssl/openssl.cnf",     "etc/ca-certificates/extracted",
    "etc/pki/tls/certs", "etc/pki/tls/cert.pem", "etc/pki/tls/openssl.cnf", "etc/pki/ca-trust/extracted"};

constexpr std::array devices{"dev/null", "dev/zero", "dev/full", "dev/random", "dev/urandom", "dev/tty"};

void make_parents(const std::string& path) {
    // Those at the top, /etc and /dev, are made beforehand.
    for (auto end = path.find('/', path.find('/') + 1); end != std::string::npos; end = path.find('/', end + 1)) {
        if (::mkdir(path.substr(0, end).c_str(), 0755) != 0 && errno != EEXIST) {
            checked(-1, "make the parents of", path);
        }
    }
}

/// Shows an entry of the host's, if there is one that the agent could reach. A link stays a link.
void show_from(const std::string& source, const std::string& path) {
    struct stat status {};
    if (::lstat(source.c_str(), &status) != 0) {
        return;
    }
    make_parents(path);
    if (S_ISLNK(status.st_mode)) {
        make_link(path, read_link(AT_FDCWD, source));
    } else {
        make_mount_point(path, S_ISDIR(status.st_mode));
        bind(source, path);
    }
}

void show(const std::string& path) {
    show_from("/" + path, path);
}

/// Some distributions link these to a place that the box does not show, such as /var/lib.
void show_certificates(const std::string& path) {
    const auto source = "/" + path;
    std::array<char, PATH_MAX> real; // NOLINT(*-member-init): filled by realpath.
    const bool elsewhere = ::readlink(source.c_str(), real.data(), real.size()) > 0 &&
                           ::realpath(source.c_str(), real.data()) != nullptr &&
                           !std::string_view(real.data()).starts_with("/etc/");
    show_from(elsewhere ? real.data() : source, path);
}

void hide_parts() {
    // The real /proc will cover these.
    std::string empty = "proc/empty";
    for (const char* path : hidden) {
        if (struct stat status{}; ::lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            make_directory(empty += '_');
            bind(empty, path);
        }
    }
}

void write_own_settings() {
    for (const auto& [path, text] : box::own_settings) {
        write_all(make_file(std::string(".") + path).get(), text, path);
    }
}

void show_devices() {
    make_directory("dev");
    std::ranges::for_each(devices, show);
    make_directory("dev/pts");
    mount_new("devpts", "dev/pts", MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=256");
    make_link("dev/ptmx", "pts/ptmx");
    make_link("dev/fd", "/proc/self/fd");
    make_link("dev/stdin", "/proc/self/fd/0");
    make_link("dev/stdout", "/proc/self/fd/1");
    make_link("dev/stderr", "/proc/self/fd/2");
}

} // namespace

void show_system() {
    std::ranges::for_each(programs, show);
    hide_parts();
    make_directory("etc");
    for (const auto& name : list_directory(AT_FDCWD, "/etc")) {
        if (std::ranges::any_of(settings, [&](const char* glob) {
                return *glob == name.front() && ::fnmatch(glob, name.c_str(), 0) == 0;
            })) {
            show("etc/" + name);
        }
    }
    std::ranges::for_each(certificates, show_certificates);
    write_own_settings();
    restrict_tree(AT_FDCWD, ".", MOUNT_ATTR_NODEV);
    show_devices();
}

} // namespace crashlab::native
