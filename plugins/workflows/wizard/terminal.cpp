#include "terminal.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include <crashlab/descriptor.hpp>
#include <optional>

namespace crashlab::wizard {
namespace {

constexpr char escape = '\033';
constexpr char control_c = '\003';
constexpr char control_d = '\004';

std::string variable(const char* name) {
    const char* value = ::secure_getenv(name);
    return value != nullptr ? value : "";
}

/// A terminal that has gone away reads as Ctrl-D.
std::optional<char> read_byte() {
    constexpr int patience_ms = 50;
    if (pollfd input{STDIN_FILENO, POLLIN, 0}; ::poll(&input, 1, patience_ms) <= 0) {
        return std::nullopt;
    }
    char byte = 0;
    return ::read(STDIN_FILENO, &byte, 1) == 1 ? byte : control_d;
}

/// An arrow key sends an escape too, but more follows it at once.
Key read_after_escape() {
    if (const char opener = read_byte().value_or(escape); opener != '[' && opener != 'O') {
        return Key::leave;
    }
    auto last = read_byte();
    while (last && *last >= ' ' && *last < '@') {
        last = read_byte();
    }
    return last == 'A' ? Key::up : last == 'B' ? Key::down : Key::other;
}

} // namespace

Terminal::Terminal() {
    checked(::tcgetattr(STDIN_FILENO, &before_), "read the terminal's settings");
    auto raw = before_;
    // Without ISIG, no key can end the program before the settings are put back.
    raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | ISIG);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    checked(::tcsetattr(STDIN_FILENO, TCSANOW, &raw), "set up the terminal");
}

Terminal::~Terminal() {
    // Keys that were held down must not reach the shell.
    ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_);
}

Key Terminal::read_key() {
    const auto byte = read_byte();
    switch (byte.value_or('\0')) {
    case '\0':
        return Key::none;
    case escape:
        return read_after_escape();
    case control_c:
    case control_d:
    case 'q':
        return Key::leave;
    case '\r':
    case '\n':
        return Key::enter;
    case 'k':
        return Key::up;
    case 'j':
        return Key::down;
    default:
        return Key::other;
    }
}

void Terminal::show(std::string_view trusted_text) {
    write_all(STDOUT_FILENO, trusted_text, "to the terminal");
}

Terminal::Size Terminal::size() {
    winsize window{};
    ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return {window.ws_row > 0 ? window.ws_row : 24U, window.ws_col > 0 ? window.ws_col : 80U};
}

bool takes_colour() {
    return variable("NO_COLOR").empty();
}

bool takes_unicode() {
    for (const auto* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
        if (auto locale = variable(name); !locale.empty()) {
            std::erase(locale, '-');
            return locale.find("UTF8") != std::string::npos || locale.find("utf8") != std::string::npos;
        }
    }
    return false;
}

} // namespace crashlab::wizard
