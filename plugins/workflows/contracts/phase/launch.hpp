#pragma once

#include <chrono>
#include <crashlab/child_process.hpp>
#include <crashlab/json.hpp>
#include <functional>

namespace crashlab::phase {

using Milliseconds = std::chrono::milliseconds;

/// One run of `{argv, env, files?, directories, timeout_ms, mark?}`.
class Launch {
  public:
    /// Counted from when the command's `mark` is printed, so that a sandbox gains nothing by starting slowly.
    struct Cue {
        Milliseconds after;
        std::function<void(const ChildProcess& launcher)> act;
    };

    Launch(const json::object& command, std::vector<Cue> cues);

    /// True once the launcher has ended and its output is closed, or its time is up. False if only the launcher has
    /// ended, and `seen_enough`. Either way, every cue has been given.
    bool wait(const std::function<bool()>& seen_enough);

    /// `{argv, began, exit, timed_out, secs, stdout, stderr, cues_met}`
    [[nodiscard]] json::object observation() const;

  private:
    using Clock = std::chrono::steady_clock;

    struct Stream {
        Pipe pipe;
        std::string kept;

        void read();
    };

    /// Looks for the mark in either stream, as a sandbox may join the two.
    void read(Stream& stream);
    void await_event();
    void give_cues(bool all);

    const json::object& command_;
    /// The next one is last.
    std::vector<Cue> cues_;
    int cues_met_ = 0;
    Stream output_;
    Stream errors_;
    std::optional<ChildProcess> launcher_;
    Descriptor ending_;
    Clock::time_point started_;
    std::optional<Clock::time_point> marked_;
    Clock::duration taken_{};
    int code_ = -1;
    bool timed_out_ = false;
};

} // namespace crashlab::phase
