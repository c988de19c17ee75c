#pragma once

#include "core/trial/prober.hpp"
#include "core/trial/process.hpp"
#include "core/trial/site.hpp"

namespace crashlab {

/// Starts the agent in its box, as often as the scenario allows, and its driver if it has one. Holds them to the
/// trial's time and output.
class Agent {
  public:
    /// `driver_site` is null without a driver.
    Agent(Scene& scene, Site& site, Site* driver_site);

    /// Returns once the last start has ended, and all of the agent and of the driver is dead.
    void run();
    /// Writes the `agent` and `output` facts, and the output itself.
    void record();

  private:
    struct Output {
        std::string out;
        std::string errors;
        /// Where the last start's stdout begins.
        std::size_t last_start = 0;
    };

    bool ends_in_time(const std::function<bool()>& ended);
    void start();
    void start_driver_when_ready();
    void end_driver();
    void capture(Output& output, bool is_stderr, std::string_view bytes);
    void answer_trap(const Frame& frame);
    [[nodiscard]] bool driver_ended() const { return driver_started_ && !driver_->running(); }
    /// Null if the patterns leave it open.
    [[nodiscard]] json::value success() const;

    Scene& scene_;
    Channel& channel_;
    Process process_;
    Prober prober_;
    Output output_;
    std::int64_t output_bytes_ = 0;
    /// Which stream was last written to, and how many events there were then.
    std::pair<std::string*, std::size_t> last_stretch_;
    std::size_t stretches_ = 0;
    Loop::Clock::time_point deadline_;
    bool stalled_ = false;

    std::optional<Process> driver_;
    Output driver_output_;
    bool driver_started_ = false;
    /// Why the agent failed its driver, if it did.
    std::string trouble_;
};

Problem driver_over_limit(const std::string& limit);
/// Of the calling thread, which in a paced run is one trial's own.
std::chrono::microseconds own_cpu_time();

} // namespace crashlab
