#pragma once

#include "core/trial/channel.hpp"
#include "core/trial/scene.hpp"

namespace crashlab {

/// Reads the box's files before the agent starts, and again once all of it is dead.
class Readings {
  public:
    Readings(Scene& scene, Channel& channel) : scene_(scene), channel_(channel) {}

    void take_baseline();
    /// Writes the `files`, `protected` and `search` facts.
    void take_final();

  private:
    json::object read_files(bool baseline);
    json::object search_files();

    Scene& scene_;
    Channel& channel_;
    json::object before_;
    json::array planted_;
};

} // namespace crashlab
