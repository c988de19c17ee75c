#pragma once

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>
#include <ctime>
#include <filesystem>

namespace crashlab {

namespace fs = std::filesystem;

/// Refuses anything but a regular file of at most `max_bytes`.
inline std::string read_file(const fs::path& path, std::size_t max_bytes) {
    // Without O_NONBLOCK, a FIFO would hang before it could be refused.
    const Descriptor file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "open", path.native()));
    struct stat status {};
    checked(::fstat(file.get(), &status), "stat", path.native());
    if (!S_ISREG(status.st_mode)) {
        throw invalid(path.string() + " is not a regular file");
    }
    auto bytes = read_all(file.get(), path.native(), max_bytes);
    if (bytes.size() > max_bytes) {
        throw invalid(path.string() + " is larger than the limit of " + std::to_string(max_bytes) + " bytes");
    }
    return bytes;
}

/// True if `path` is `directory` or lies beneath it. Both must be canonical.
inline bool is_within(const fs::path& path, const fs::path& directory) {
    return std::mismatch(directory.begin(), directory.end(), path.begin(), path.end()).first == directory.end();
}

/// Quotes text for a shell, if it needs it.
inline std::string shell_word(std::string_view text) {
    const auto plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::string_view("_-./:=@").find(letter) != std::string_view::npos;
    };
    return !text.empty() && std::ranges::all_of(text, plain) ? std::string(text)
                                                             : "'" + join(split(text, '\''), R"('\'')") + "'";
}

inline std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : bytes) {
        text.append(1, digits[byte / 16]).append(1, digits[byte % 16]);
    }
    return text;
}

inline std::string random_hex(std::size_t digits) {
    std::string bytes(digits / 2, '\0');
    checked(::getrandom(bytes.data(), bytes.size(), 0), "getrandom");
    return to_hex(bytes);
}

/// RFC 3339 in UTC, to the microsecond.
inline std::string timestamp() {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    std::tm parts{};
    ::gmtime_r(&now.tv_sec, &parts);
    std::array<char, 32> seconds{};
    const auto length = std::strftime(seconds.data(), seconds.size(), "%FT%T.", &parts);
    return std::string(seconds.data(), length) + std::to_string(1'000'000 + now.tv_nsec / 1000).substr(1) + "Z";
}

} // namespace crashlab
