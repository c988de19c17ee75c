#pragma once

#include "python_version.hpp"

#include <crashlab/adapter.hpp>
#include <map>

namespace crashlab::python_tools {

/// Each tool's "ADDRESS HOST", by its name.
using Routes = std::map<std::string, std::string>;

/// The tools of every fixture, or of the one that the setting `tools_from` names.
inline Routes find_routes(const json::object& request) {
    const auto wanted = text_at(object_at(request, "settings"), "tools_from");
    Routes routes;
    for (const auto& item : array_at(request, "fixtures")) {
        const auto& fixture = item.as_object();
        if (!wanted.empty() && text_at(fixture, "name") != wanted) {
            continue;
        }
        for (const auto& tool : texts_at(fixture, "tools")) {
            if (!routes.emplace(tool, text_at(fixture, "address") + " " + text_at(fixture, "host")).second) {
                throw invalid("two fixtures offer the tool " + quote(tool) + "; choose one with tools_from");
            }
        }
    }
    if (!wanted.empty() && routes.empty()) {
        throw invalid("no fixture named " + quote(wanted) + " offers tools", "/tools_from");
    }
    return routes;
}

inline json::object text_file(std::string_view path, std::string_view text) {
    return {{"path", path}, {"text", text}};
}

/// A launch of Python, with the table that crashlab_tools reads added to its files.
inline json::object tools_launch(const json::array& argv, const Routes& routes, json::array files) {
    std::string table;
    for (const auto& [tool, route] : routes) {
        table.append(tool).append(" ").append(route).append("\n");
    }
    files.push_back(text_file("/opt/crashlab/tools.txt", table));
    return needing_python({{"argv", argv}, {"files", std::move(files)}, {"tools", true}});
}

} // namespace crashlab::python_tools
