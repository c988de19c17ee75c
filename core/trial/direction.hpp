#pragma once

#include <string_view>

struct crashlab_director;

namespace crashlab {

class Box;

/// Gives a command its turns in a trial. With no director, each does nothing.
struct Direction {
    void set_up(Box& box) const;
    void output(bool is_stderr, std::string_view bytes) const;
    void collect(Box& box) const;

    const crashlab_director* director = nullptr;
};

} // namespace crashlab
