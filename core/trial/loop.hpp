#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>

namespace crashlab {

/// One trial's event loop. Everything in a trial runs on it, so nothing there needs a lock. An exception in a
/// callback leaves through `run_until`, and so does an interrupt.
class Loop {
  public:
    using Callback = std::function<void()>;
    using Clock = std::chrono::steady_clock;

    /// Waits on a descriptor that it does not own. Each wait fires once, and never after the watch is gone.
    class Watch {
      public:
        Watch(Loop& loop, int descriptor);
        Watch(const Watch&) = delete;
        Watch& operator=(const Watch&) = delete;
        ~Watch();

        void when_readable(Callback callback);
        void when_writable(Callback callback);

      private:
        struct State;
        std::shared_ptr<State> state_;
    };

    Loop();
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;
    ~Loop();

    /// Treats a request to stop, from any thread, as an interrupt.
    void stop_with(const std::stop_token& token);
    void post(Callback callback);
    void after(std::chrono::milliseconds delay, Callback callback);

    /// False if the deadline came first. Not for use inside a callback.
    bool run_until(const std::function<bool()>& finished, Clock::time_point deadline);

  private:
    struct State;
    struct Stop;
    std::unique_ptr<State> state_;
    Watch interrupt_;
    std::unique_ptr<Stop> stop_;
};

} // namespace crashlab
