#pragma once

#include "core/trial/prober.hpp"
#include "core/trial/process.hpp"
#include "core/trial/site.hpp"

namespace crashlab {

/// Runs the program that a fixture asked for. If it ends by itself, or never gets ready, the trial is an error.
class Service {
  public:
    Service(Scene& scene, Site& site, const FixturePlan& fixture);

    [[nodiscard]] Upstream upstream() const { return {&site_.box.channel(), plan_.server.port}; }

    [[nodiscard]] Prober& prober() { return prober_; }

    /// Returns once it is ready.
    void start();
    /// Answers the assertions' questions. `unsettled` names a service that is still at work for the agent, if any.
    void probe(const std::string& unsettled);
    /// Throws unless it is still serving.
    void stop();
    /// Once its box is removed: stores its output, and gives its member of the `services` fact.
    json::object record();
    [[nodiscard]] Problem broken(const std::string& how) const;

  private:
    void capture(std::string_view bytes);

    Scene& scene_;
    Site& site_;
    const std::string& name_;
    const ServicePlan& plan_;
    Process process_;
    Prober prober_;
    bool ready_ = false;
    /// The end of its stdout and stderr.
    std::string output_;
    std::size_t output_bytes_ = 0;
    json::array answers_;
};

} // namespace crashlab
