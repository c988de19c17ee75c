#pragma once

#include "core/guest/tree.hpp"

#include <optional>

// Paths are plain and relative to the workspace, as workspace_path gives them.
namespace crashlab::guest {

/// A replacement is made under this name, beside its target.
inline constexpr const char* staging_name = ".crashlab-put";

/// These replace whatever is in the way, and a reader never sees a replaced file half written.
void put_file(std::string_view path, std::string_view bytes, bool executable);
void put_copy(std::string_view path, const std::string& source, bool executable);
void put_link(std::string_view path, const std::string& target);
void put_directory(std::string_view path);
void append_to_file(std::string_view path, std::string_view bytes, bool executable);
/// An agent that closed the workspace could not be started in it again.
void reopen_workspace();

struct Reading {
    std::string_view state;
    std::optional<std::uint64_t> size;
    std::optional<Digest> digest;
    /// Why it is "unreadable", if that is a parent that is neither a directory nor a link.
    bool beneath_file = false;
};

/// Shows the bytes to `visit`. They count only if the state is then "regular".
Reading read_file(std::string_view path, std::uint64_t max_bytes, const std::function<void(std::string_view)>& visit);
/// Shows each name in a directory to `visit`. False if there is no directory that can be read.
bool list_directory(std::string_view path, const std::function<void(std::string_view)>& visit);

} // namespace crashlab::guest
