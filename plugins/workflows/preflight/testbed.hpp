#pragma once

#include <crashlab/command.hpp>
#include <map>

#include "kernel.hpp"
#include "manifest.hpp"

namespace crashlab::preflight {

/// What was seen of one declared thing. With nothing noted, it holds.
struct Notes {
    std::vector<std::string> faults;
    std::vector<std::string> unknowns;
};

/// A manifest bound to this host, and what has been observed of it.
class Testbed {
  public:
    /// Refuses bindings that name what the manifest does not declare.
    Testbed(const Manifest& declared, const std::string& bindings_path, const Desk& desk);

    /// Null if the user is not bound.
    [[nodiscard]] const User* user_of(const Agent& agent) const;
    /// Null, and noted as unknown, if the symbol is not bound.
    const json::value* bound(const char* table, const std::string& symbol, Notes& notes) const;
    /// Does `work` as the agent's user, or notes why that cannot be done.
    void act_as(const Agent& agent, Notes& notes, const std::function<void()>& work) const;

    void record(std::string_view check, const std::string& subject, const Notes& notes, const std::string& if_it_holds);

    const Manifest& manifest;
    json::object bindings;
    /// The agents on this host.
    std::vector<const Agent*> agents;
    /// `[{check, subject, outcome, detail}]`, where an outcome is passed, failed or unknown.
    json::array observations;

  private:
    std::map<std::string, User> users_;
};

// Each covers rows of the table in docs/preflight.md.
void observe_activity(Testbed& testbed);
void observe_places(Testbed& testbed);
void observe_inference(Testbed& testbed);
void observe_before_teardown(Testbed& testbed);
void observe_after_teardown(Testbed& testbed);

} // namespace crashlab::preflight
