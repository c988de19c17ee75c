#pragma once

#include <bit>
#include <crashlab/descriptor.hpp>
#include <crashlab/text.hpp>

namespace crashlab::run {

/// Passes a command's output on: as it is to a file or a pipe, and as text to a terminal.
class Relay {
  public:
    explicit Relay(int descriptor) : descriptor_(descriptor), to_terminal_(::isatty(descriptor) == 1) {}

    void write(std::string_view bytes) {
        mid_line_ = bytes.empty() ? mid_line_ : !bytes.ends_with('\n');
        if (!to_terminal_) {
            write_all(descriptor_, bytes, "the command's output");
            return;
        }
        pending_.append(bytes);
        show(pending_.size() - unfinished_length(pending_));
    }

    /// Says whether the last line was left open.
    bool finish() {
        show(pending_.size());
        return mid_line_;
    }

  private:
    /// How many bytes at the end may be the start of a character.
    static std::size_t unfinished_length(std::string_view bytes) {
        for (std::size_t length = 1; length <= std::min<std::size_t>(3, bytes.size()); ++length) {
            const auto byte = static_cast<unsigned char>(bytes[bytes.size() - length]);
            if ((byte & 0xc0U) != 0x80U) {
                return static_cast<std::size_t>(std::countl_one(byte)) > length ? length : 0;
            }
        }
        return 0;
    }

    void show(std::size_t size) {
        std::string text;
        for (auto rest = std::string_view(pending_).substr(0, size); !rest.empty();) {
            const auto plain = std::min(rest.find_first_of("\n\r\t"), rest.size());
            text.append(printable(rest.substr(0, plain))).append(rest.substr(plain, 1));
            rest.remove_prefix(std::min(plain + 1, rest.size()));
        }
        pending_.erase(0, size);
        write_all(descriptor_, text, "the command's output");
    }

    int descriptor_;
    bool to_terminal_;
    bool mid_line_ = false;
    std::string pending_;
};

} // namespace crashlab::run
