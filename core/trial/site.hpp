#pragma once

#include "core/gateway/gateway.hpp"
#include "core/trial/box.hpp"

namespace crashlab {

/// A program and the files of its box, got ready once for all trials.
struct Staged {
    Staged(const Plan& plan, const Launch& planned, Backend& backend);

    Launch launch;
    Inputs inputs;
};

/// One of a trial's boxes, with its network.
struct Site {
    /// `name` is empty for the agent's.
    Site(Scene& scene, Dispatcher& dispatcher, Backend& backend, const Staged& program, const std::string& name,
         const json::object& extras = {})
        : staged(program), box(scene.loop, backend, scene.plan, program.launch, program.inputs, extras),
          gateway(scene, box.channel(), dispatcher, name) {}

    const Staged& staged;
    Box box;
    Gateway gateway;
};

} // namespace crashlab
