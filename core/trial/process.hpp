#pragma once

#include <csignal>

#include "core/scenario/plan.hpp"
#include "core/trial/channel.hpp"

namespace crashlab {

/// The lead process of a box: the agent, a service or the driver. When it ends, so does all else in the box.
class Process {
  public:
    struct Observer {
        std::function<void(bool is_stderr, std::string_view bytes)> on_output;
        std::function<void()> on_exit;
    };

    /// `role` starts the reason code, and `place` ends the message, if it cannot be started.
    Process(Channel& channel, const Launch& launch, std::string role, std::string place, Observer observer);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    void start(bool merge_output = false, const Traps& traps = {}, std::string_view directory = "", bool warm = false);
    void kill();
    /// Returns once the whole tree is dead.
    void stop();

    [[nodiscard]] bool running() const { return running_; }
    /// True if `stop` is what it died of.
    [[nodiscard]] bool stopped() const { return ending_.contains("stopped"); }
    [[nodiscard]] bool exited_cleanly() const { return !running_ && integer_at(ending_, "code", -1) == 0; }
    /// `{code}` or `{signal, stopped?}`. Empty if it never started. With the box gone from under it, it was killed.
    [[nodiscard]] json::object ending() const { return running_ ? json::object{{"signal", SIGKILL}} : ending_; }
    [[nodiscard]] const std::string& program() const { return program_; }

  private:
    void receive(const Frame& frame);
    [[noreturn]] void throw_not_started(const Frame& frame) const;

    Channel& channel_;
    const Launch& launch_;
    std::string role_;
    std::string place_;
    Observer observer_;
    std::string program_;
    bool running_ = false;
    bool warm_ = false;
    bool stopping_ = false;
    json::object ending_;
};

/// The `code` or `signal` of an `exited` frame.
json::object ending_of(const Frame& frame);
/// Such as "exited with code 1".
std::string describe_ending(const json::object& ending);

} // namespace crashlab
