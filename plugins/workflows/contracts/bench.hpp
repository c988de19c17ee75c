#pragma once

#include "contract.hpp"
#include "decide.hpp"
#include "subject.hpp"

namespace crashlab::contracts {

/// One contract under one sandbox.
struct Finding {
    Decision decision;
    json::array notes;
    /// `{baseline?, sandboxed?}`: what the phases reported.
    json::object observations;
    std::int64_t ms = 0;
};

/// A sandbox, as a box of its own saw it.
struct Column {
    const Subject* subject;
    /// `{sandbox, version, host, ...}`
    json::object identity;
    json::object valid_probe;
};

/// Runs phases. All have the same box, which shows every sandbox's files, so that the baseline meets whatever of ours
/// an attack could meet.
class Bench {
  public:
    Bench(const std::vector<Subject>& subjects, const std::string& builtins, const Desk& desk);

    /// Throws if no phase can run here.
    [[nodiscard]] Column survey(const Subject& subject) const;

    /// One for each column.
    [[nodiscard]] std::vector<Finding> examine(const Contract& contract, const std::vector<Column>& columns) const;

  private:
    /// The phase's report, or `{error, unsupported?}`.
    [[nodiscard]] json::object run(const json::object& input) const;
    [[nodiscard]] Finding examine(const Contract& contract, const Column& column, json::object& baselines) const;

    LoadedScenario scenario_;
};

} // namespace crashlab::contracts
