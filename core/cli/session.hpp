#pragma once

#include "core/cli/commands.hpp"
#include "core/cli/progress.hpp"
#include "core/cli/work.hpp"
#include "core/suite/run.hpp"
#include "core/suite/stored.hpp"

namespace crashlab {

/// What every command that makes a run does before and after its trials.
class Session {
  public:
    /// Makes the run's directory, or takes over the one to resume.
    Session(const std::string& command, const Arguments& arguments, const Work& work);

    [[nodiscard]] Run& run() { return run_; }
    /// Prints for a person, and not at all for a program.
    void tell(const std::string& text);
    /// Writes the reports and the summary, prints that, and gives the exit code.
    int conclude(json::array scenarios, bool stopped_early);

  private:
    std::string command_;
    const Arguments& arguments_;
    const Work& work_;
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
    OutputDirectory directory_;
    Progress progress_;
    Run run_;
};

/// `{scenario, scenario_id, title}`
json::object identify(const Scenario& scenario);

/// Writes the reports that the command line asks for by path.
void write_requested_reports(const Arguments& arguments, const Results& results);

int exit_code_of_run(std::string_view verdict);

} // namespace crashlab
