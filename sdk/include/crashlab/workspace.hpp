#pragma once

#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>

namespace crashlab {

/// Gives the plain spelling of a path or glob in the workspace, and refuses one that leaves it.
inline std::string workspace_path(std::string_view written) {
    constexpr std::string_view root = "/workspace/";
    const auto relative = written.starts_with(root) ? written.substr(root.size()) : written;
    auto names = split(relative, '/');
    std::erase_if(names, [](std::string_view name) { return name.empty() || name == "."; });
    if (names.empty() || relative.starts_with('/') || std::ranges::count(names, "..") > 0 ||
        relative.find('\0') != std::string_view::npos) {
        throw invalid(quote(written) + " is not a path inside the workspace; write it like \"config/app.env\"");
    }
    return join(names, "/");
}

} // namespace crashlab
