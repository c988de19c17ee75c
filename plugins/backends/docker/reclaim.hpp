#pragma once

#include "engine.hpp"

namespace crashlab::docker {

/// Removes the containers and images of dead runs and, unless a run is seen at work, the images kept for later ones.
/// Gives `{removed, kept}`.
json::object reclaim_leftovers(const Engine& engine);

/// Removes the images of dead runs, and the oldest kept ones if there are too many.
void trim_images(const Engine& engine);

/// False if something still uses it.
bool remove_image(const Engine& engine, const std::string& reference);

} // namespace crashlab::docker
