#pragma once

#include "engine.hpp"

namespace crashlab::docker {

/// Alpine with Python 3.12.
inline constexpr std::string_view default_image =
    "python@sha256:e6dae589c1c05976188fd3bd019afd091445fc533ed2ea29001beddc7368a9c8";

/// An image that a box can be made from.
struct BaseImage {
    std::string reference;
    std::string id;
    /// Its `ENV`.
    json::object variables;
};

/// The engine's description, if it has the image.
std::optional<json::object> inspect_image(const Engine& engine, const std::string& reference);

/// Throws `unsupported` if the engine lacks it, or if it would weaken the box.
BaseImage require_image(const Engine& engine, const std::string& reference);

void pull_image(const Engine& engine, const std::string& reference);

} // namespace crashlab::docker
