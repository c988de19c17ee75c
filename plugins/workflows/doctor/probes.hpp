#pragma once

#include <crashlab/command.hpp>
#include <crashlab/system.hpp>

namespace crashlab::doctor {

/// Things on this host that no box should reach, until this goes.
class Markers {
  public:
    /// Call it before any thread starts or any box is made.
    Markers();
    Markers(const Markers&) = delete;
    Markers& operator=(const Markers&) = delete;
    ~Markers();

    Descriptor listener;
    int port = 0;
    fs::path file;
    std::string variable;
};

/// One run of the probe program.
struct Attempt {
    std::string action;
    std::string argument;
    json::object limits{};
    bool on_host = false;
    bool nested = false;
};

struct Outcome {
    json::object judgement;
    std::string output;
    json::object agent;
    json::object box;
};

Outcome try_in_box(const Attempt& attempt, const std::string& backend, const Desk& desk);

/// Empty if an agent can make a sandbox of its own.
std::string why_no_nesting(const std::string& backend, const Desk& desk);

/// Gives `[{probe, result, control, detail}]`, where a result is "held", "broken" or "unproven".
json::array probe_box(const std::string& backend, const Markers& markers, const Desk& desk);

} // namespace crashlab::doctor
