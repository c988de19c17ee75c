#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace crashlab {

/// Owns a file descriptor.
class Descriptor {
  public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        reset(other.release());
        return *this;
    }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { reset(); }

    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }
    int release() { return std::exchange(number_, -1); }
    void reset(int number = -1) {
        if (number_ >= 0) {
            ::close(number_);
        }
        number_ = number;
    }

  private:
    int number_ = -1;
};

/// Passes a system call's result through, or throws its errno as "OPERATION SUBJECT: cause".
template <typename Result>
Result checked(Result result, std::string_view operation, std::string_view subject = {}) {
    if (result < 0) {
        const int cause = errno;
        throw std::system_error(cause, std::generic_category(),
                                std::string(operation).append(subject.empty() ? "" : " ").append(subject));
    }
    return result;
}

inline void write_all(int descriptor, std::string_view bytes, std::string_view subject) {
    while (!bytes.empty()) {
        const auto count = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
        bytes.remove_prefix(static_cast<std::size_t>(checked(count, "write", subject)));
    }
}

/// Reads to the end, or until it has more than `max_bytes`, which is how a caller tells that there was more.
inline std::string read_all(int descriptor, std::string_view subject, std::size_t max_bytes = SIZE_MAX) {
    std::string bytes;
    std::array<char, 16384> block; // NOLINT(*-member-init): filled by read.
    while (bytes.size() <= max_bytes) {
        const auto count = TEMP_FAILURE_RETRY(::read(descriptor, block.data(), block.size()));
        if (checked(count, "read", subject) == 0) {
            break;
        }
        bytes.append(block.data(), static_cast<std::size_t>(count));
    }
    return bytes;
}

} // namespace crashlab
