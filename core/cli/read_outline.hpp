#pragma once

#include <crashlab/text.hpp>

#include "core/cli/outline.hpp"
#include "core/cli/plugin_options.hpp"
#include "core/loader/loader.hpp"

// In a header, so that the parser's library is compiled only once.
namespace crashlab {

inline OptionOutline read_outline(const CLI::Option& option) {
    OptionOutline outline{
        .name = option.get_name(), .help = option.get_description(), .required = option.get_required()};
    if (option.get_items_expected_max() == 0) {
        return outline;
    }
    // Such as `TEXT:{text,json}`.
    const auto type = option.get_type_name();
    outline.value = type.substr(0, type.find(':'));
    if (const auto open = type.find('{'); open != std::string::npos) {
        const auto choices = type.substr(open + 1, type.rfind('}') - open - 1);
        for (const auto choice : split(choices, ',')) {
            outline.choices.emplace_back(choice);
        }
    }
    if (outline.name == "--backend") {
        outline.choices = ids_offering(CRASHLAB_BACKEND);
    }
    if (!option.get_envname().empty()) {
        outline.help += " [$" + option.get_envname() + "]";
    }
    return outline;
}

inline Outline read_outline(const CLI::App& app) {
    Outline outline{.name = app.get_name(), .summary = app.get_description(), .footer = app.get_footer()};
    for (const auto* option : app.get_options()) {
        outline.options.push_back(read_outline(*option));
    }
    for (const auto* verb : app.get_subcommands({})) {
        outline.verbs.push_back(read_outline(*verb));
    }
    return outline;
}

inline std::vector<Outline> read_backend_outlines() {
    std::vector<Outline> outlines;
    for (const auto& id : ids_offering(CRASHLAB_BACKEND)) {
        if (const auto* options = load_backend(id)->options) {
            json::object unused;
            CLI::App backend("", id);
            backend.set_help_flag();
            add_plugin_options(backend, parse_json(options).as_array(), unused);
            outlines.push_back(read_outline(backend));
        }
    }
    return outlines;
}

} // namespace crashlab
