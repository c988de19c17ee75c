#include "core/guest/proc.hpp"

#include <fcntl.h>
#include <sys/utsname.h>

#include <charconv>
#include <crashlab/descriptor.hpp>

namespace crashlab::guest {

std::optional<std::string> kernel_text(const std::string& path) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    try {
        return file ? std::optional(read_all(file.get(), path)) : std::nullopt;
    } catch (const std::system_error&) {
        return std::nullopt;
    }
}

std::int64_t leading_number(std::string_view text) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
    std::int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
}

std::optional<std::int64_t> labelled_number(std::string_view text, std::string_view label) {
    for (auto at = text.find(label); at != std::string_view::npos; at = text.find(label, at + 1)) {
        if (at == 0 || text[at - 1] == '\n') {
            return leading_number(text.substr(at + label.size()));
        }
    }
    return std::nullopt;
}

bool kernel_is_at_least(int major, int minor) {
    utsname system{};
    checked(::uname(&system), "uname");
    const std::string_view release = system.release;
    return std::pair(leading_number(release), leading_number(release.substr(release.find('.') + 1))) >=
           std::pair<std::int64_t, std::int64_t>(major, minor);
}

} // namespace crashlab::guest
