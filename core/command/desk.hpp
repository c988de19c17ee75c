#pragma once

#include <crashlab/abi/command.h>

#include "core/evidence/store.hpp"
#include "core/scenario/source.hpp"
#include "core/trial/backend.hpp"

namespace crashlab {

/// Serves one command plugin: plans its scenarios, runs their trials and keeps its files.
class HostDesk {
  public:
    /// `output` is empty for a fresh directory. Either is made when it is first needed.
    HostDesk(std::shared_ptr<Backend> backend, ScenarioOptions options, std::string output);

    [[nodiscard]] crashlab_desk table();
    /// Empty if nothing was written.
    [[nodiscard]] std::string output() const;

  private:
    struct Loaded;

    json::object load(const json::object& request, void** handle);
    json::object run_trial(Loaded& loaded, const json::object& request, const crashlab_director* director);
    std::string publish(const fs::path& name, std::string_view content);
    /// Makes the directories above `name`, and gives its full path.
    fs::path place(const fs::path& name);
    Backend& backend_named(const std::string& id);

    std::shared_ptr<Backend> backend_;
    ScenarioOptions options_;
    std::string output_name_;
    std::mutex mutex_;
    std::optional<OutputDirectory> output_;
    std::map<std::string, Backend> other_backends_;
};

} // namespace crashlab
