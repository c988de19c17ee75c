#pragma once

#include <chrono>
#include <crashlab/command.hpp>

#include "app_files.hpp"
#include "secrets.hpp"
#include "steps.hpp"

namespace crashlab::prove {

/// What came of one fresh instance of the app. Nothing in it is redacted yet.
struct Visit {
    /// Why it never became healthy, as a reason for `not_provable`.
    std::string obstacle;
    /// What went wrong, if anything did.
    std::string failure;
    /// The app's, since the last phase of its start began.
    std::string output;
    std::vector<Exchange> exchanges;

    /// The failure and the end of the output, fit to be stored.
    [[nodiscard]] std::string account(const Secrets& secrets) const;
};

struct InstanceOptions {
    std::chrono::seconds start_timeout;
    /// The app's installed dependencies, or nothing.
    fs::path installed;
    bool has_image = false;
};

/// Starts copies of an app as a recipe says, each in a box of its own. Threads may share it.
class Instances {
  public:
    Instances(const Desk& desk, const AppFiles& app, const json::object& recipe, InstanceOptions options);

    [[nodiscard]] Visit visit(const json::object& spec) const;
    [[nodiscard]] std::vector<std::string> notes() const { return texts_at(scenario_.description(), "notes"); }

  private:
    void explain_failed_start(const std::string& phase, Visit& visit) const;

    InstanceOptions options_;
    std::string health_path_;
    LoadedScenario scenario_;
};

} // namespace crashlab::prove
