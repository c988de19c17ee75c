#pragma once

#include <sys/stat.h>

#include <crashlab/box_layout.hpp>
#include <crashlab/descriptor.hpp>
#include <functional>

// Reading a tree that the agent may have shaped: nothing here follows a link or blocks.
namespace crashlab::guest {

inline constexpr const char* workspace_root = "/workspace";
using box::writable_places;
/// The most entries in a list that goes to the lab.
inline constexpr std::size_t max_listed = 256;

using Digest = std::array<unsigned char, 32>;
using Status = struct stat;

/// Throws if a path is too long or too deep to walk in bounded memory.
void require_walkable(std::string_view path);
std::string child_path(std::string_view directory, std::string_view name);

/// These throw std::system_error.
Status status_at(int directory, const char* name);
Descriptor open_directory(int parent, const char* name);
Descriptor open_regular(int directory, const char* name);
std::string link_target(int directory, const char* name);
void for_each_name(int parent, const char* name, const std::function<void(int directory, const char* name)>& visit);

/// Hashes a file up to its end, or to a little past `max_bytes`, showing each piece to `visit`.
Digest digest_of(int file, std::uint64_t max_bytes, const std::function<void(std::string_view)>& visit = {});

} // namespace crashlab::guest
