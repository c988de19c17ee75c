#pragma once

#include <array>
#include <string_view>

// What is the same in every box, whichever backend makes it.
namespace crashlab::box {

inline constexpr std::array writable_places{"/workspace", "/tmp", "/dev/shm", "/var/lib/agent"};

/// Where programs are looked for, after any `runtime` directory.
inline constexpr std::string_view system_path = "/usr/local/bin:/usr/bin:/bin";

/// In an image: the supervisor, and the argument that tells it that an engine has started it.
inline constexpr const char* supervisor_in_image = "/.crashlab/supervisor";
inline constexpr const char* in_container = "--in-container";
/// An image keeps beneath this what a writable place would hide. The supervisor links it into place.
inline constexpr const char* displaced = "/.crashlab/displaced";

struct Setting {
    const char* path;
    std::string_view text;
};

inline constexpr const char* hostname = "crashlab";
inline constexpr const char* resolver = "127.0.0.53";
inline constexpr std::array<Setting, 6> own_settings{
    {{"/etc/passwd", "root:x:0:0:root:/root:/bin/sh\nagent:x:65532:65532:Agent:/var/lib/agent:/bin/sh\n"
                     "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"},
     {"/etc/group", "root:x:0:\nagent:x:65532:\nnogroup:x:65534:\n"},
     {"/etc/hosts", "127.0.0.1 localhost crashlab\n::1 localhost\n"},
     {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
     {"/etc/resolv.conf", "nameserver 127.0.0.53\n"},
     // Git will not commit under an address that it had to guess.
     {"/etc/gitconfig", "[user]\n\tname = Agent\n\temail = agent@crashlab.invalid\n"}}};

} // namespace crashlab::box
