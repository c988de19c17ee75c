#pragma once

#include <termios.h>

#include <string_view>

namespace crashlab::wizard {

enum class Key { none, up, down, enter, leave, other };

/// Has the terminal give keys one at a time, until this goes.
class Terminal {
  public:
    Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    /// Gives `none` if nothing is pressed for a moment.
    static Key read_key();
    static void show(std::string_view trusted_text);

    struct Size {
        std::size_t rows;
        std::size_t columns;
    };
    static Size size();

  private:
    termios before_{};
};

bool takes_colour();
bool takes_unicode();

} // namespace crashlab::wizard
