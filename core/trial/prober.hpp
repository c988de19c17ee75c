#pragma once

#include "core/scenario/plan.hpp"
#include "core/trial/channel.hpp"

namespace crashlab {

/// What a probe gave.
struct Answer {
    /// Empty if it exited with 0, or answered with a status of 2xx. Otherwise such as "exited with code 1".
    std::string problem = "did not finish in time";
    /// The command's stdout, or the reply's body.
    std::string output;
    std::string errors;
};

/// Asks a server in a box how it is, past the gateway: nothing here is recorded or faulted. Each call runs the loop.
class Prober {
  public:
    using Deadline = Loop::Clock::time_point;

    Prober(Channel& channel, const Launch& launch, const Server& server)
        : channel_(channel), launch_(launch), server_(server) {}

    bool port_accepts();
    Answer ask(const Probe& probe, Deadline deadline);
    /// As the `request` of a `crashlab_stage`.
    json::object request(const json::object& head, std::string_view body, std::string& content);
    /// Tries until the server is ready, and then gives nothing. Gives the last obstacle if it is `given_up`, or if
    /// the deadline comes.
    std::optional<std::string> await_ready(const std::function<bool()>& given_up, Deadline deadline);
    /// Kills all in the box if a command that was given up is still running.
    void stop_commands();

  private:
    std::optional<std::string> find_obstacle(bool& listening, Deadline deadline);

    Channel& channel_;
    const Launch& launch_;
    const Server& server_;
    std::shared_ptr<int> running_commands_ = std::make_shared<int>(0);
};

/// Such as `; its output ends with "..."`, for a message. Empty if there is only white space.
std::string tell_end_of(std::string_view what, std::string_view output);

} // namespace crashlab
