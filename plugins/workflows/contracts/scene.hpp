#pragma once

#include "subject.hpp"

namespace crashlab::contracts {

/// A contract with its placeholders filled, and the inputs of the phase program that follow from it.
class Scene {
  public:
    Scene(const json::object& contract, const Subject& subject);

    /// The placeholders that only a sandbox can fill, and this one does not.
    [[nodiscard]] std::vector<std::string> unfilled() const;
    [[nodiscard]] const json::object& contract() const { return contract_; }
    /// As the sandbox's `check` takes it.
    [[nodiscard]] json::object policy_request() const;

    [[nodiscard]] json::object baseline() const;
    [[nodiscard]] json::object sandboxed() const;
    /// Only asks the sandbox for its version, and whether it starts.
    [[nodiscard]] json::object survey() const;

  private:
    [[nodiscard]] json::object world(bool with_broker) const;
    [[nodiscard]] json::object launch(const std::string& command, const json::object* request) const;
    [[nodiscard]] json::object valid_probe() const;
    void add_commands(json::object& input, const json::object* request) const;

    json::object contract_;
    const Subject& subject_;
};

} // namespace crashlab::contracts
