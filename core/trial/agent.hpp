#pragma once

#include "core/trial/channel.hpp"
#include "core/trial/scene.hpp"

namespace crashlab {

/// Starts the agent in its box, as often as the scenario allows, and holds it to its time and output.
class Agent {
  public:
    Agent(Scene& scene, Channel& channel, const Launch& launch);

    /// Returns once the last start has ended and its whole tree is dead.
    void run();
    /// Writes the `agent` and `output` facts, and the output itself.
    void record();

  private:
    void start();
    void receive(const Frame& frame);
    void capture(const Frame& frame);
    void answer_trap(const Frame& frame);
    [[nodiscard]] bool exited_cleanly() const;
    /// Null if the patterns leave it open.
    [[nodiscard]] json::value success() const;

    Scene& scene_;
    Channel& channel_;
    const Launch& launch_;
    std::string program_;
    bool running_ = false;
    json::object ending_;
    std::string stdout_;
    std::string stderr_;
    std::size_t last_stdout_begins_ = 0;
    std::int64_t output_bytes_ = 0;
};

} // namespace crashlab
