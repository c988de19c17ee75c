#pragma once

#include <map>
#include <string>

struct crashlab_director;

namespace crashlab {

class Box;
class Prober;

/// What a director can reach in one trial.
struct Reach {
    /// Null if the director acts in the agent's place.
    Box* agent = nullptr;
    std::map<std::string, Prober*> services;
};

/// Gives a command its turns in a trial. With no director, each does nothing.
struct Direction {
    void set_up(Reach reach) const;
    void output(bool is_stderr, std::string_view bytes) const;
    void collect(Reach reach) const;
    [[nodiscard]] bool acts() const;
    void act(Reach reach) const;

    const crashlab_director* director = nullptr;
};

} // namespace crashlab
