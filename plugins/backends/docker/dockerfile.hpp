#pragma once

#include "engine.hpp"

#include <filesystem>

namespace crashlab::docker {

/// Gives the name of the image, which is a hash of the Dockerfile, the files that it copies and the images that it
/// starts from. Builds it unless the engine has it. Without `may_download`, the build has no network.
std::string build_image(const Engine& engine, const std::filesystem::path& dockerfile, bool may_download);

} // namespace crashlab::docker
