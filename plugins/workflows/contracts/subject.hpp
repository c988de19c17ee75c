#pragma once

#include <crashlab/abi/sandbox.h>

#include <crashlab/command.hpp>

namespace crashlab::contracts {

/// A sandbox under test: its plugin, and where it is installed. None of its programs runs on the host.
class Subject {
  public:
    /// `choice` is NAME, or NAME=PROGRAM for one that is not on the `PATH`.
    Subject(const std::string& choice, const Desk& desk);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const json::object& description() const { return description_; }
    /// Empty for a reference sandbox.
    [[nodiscard]] const std::string& program() const { return program_; }
    /// The directories outside the system that the box must show for it.
    [[nodiscard]] const std::vector<std::string>& directories() const { return directories_; }
    /// The `PATH` of its launcher.
    [[nodiscard]] const std::string& search_path() const { return search_path_; }

    /// `{program?, artifact_sha256?, helpers_sha256, adapter_sha256, license?}`. It reads every file of the package.
    [[nodiscard]] json::object fingerprint() const;

    [[nodiscard]] json::object check(const json::object& request) const;
    [[nodiscard]] json::object wrap(const json::object& request) const;

  private:
    std::string locate(const std::string& wanted);

    std::string name_;
    const crashlab_sandbox* table_;
    json::object description_;
    std::string program_;
    json::object helpers_;
    std::vector<std::string> directories_;
    std::string search_path_;
};

/// For commands outside any sandbox.
inline constexpr const char* system_search_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

} // namespace crashlab::contracts
