#pragma once

#include <CLI/CLI.hpp>
#include <crashlab/json.hpp>

namespace crashlab {

inline CLI::Validator counting_number() {
    return CLI::Range(1, 100'000'000).description("");
}

inline CLI::Option* add_typed_option(CLI::App& verb, const json::object& declared, json::object& values) {
    using Texts = std::vector<std::string>;
    const auto name = text_at(declared, "name");
    const auto type = text_at(declared, "type");
    const auto help = text_at(declared, "help");
    const auto set = [&values, name](const json::value& value) { values[name] = value; };
    if (type == "flag") {
        return verb.add_flag_callback(
            "--" + name, [set] { set(true); }, help);
    }
    if (type == "integer") {
        return verb.add_option_function<std::size_t>("--" + name, set, help)->check(counting_number());
    }
    if (type == "text") {
        return verb.add_option_function<std::string>(
            "--" + name, [set](const std::string& text) { set(json::string(text)); }, help);
    }
    return verb
        .add_option_function<Texts>(
            "--" + name, [set](const Texts& texts) { set(to_array(texts)); }, help)
        ->allow_extra_args(false);
}

/// Adds the options that a plugin declares. Parsing leaves what was given in `values`.
inline void add_plugin_options(CLI::App& verb, const json::array& declarations, json::object& values) {
    for (const auto& item : declarations) {
        const auto& declared = item.as_object();
        auto* option = add_typed_option(verb, declared, values)->required(flag_at(declared, "required"));
        if (declared.contains("value")) {
            option->type_name(text_at(declared, "value"));
        }
        if (declared.contains("env")) {
            option->envname(text_at(declared, "env"));
            option->delimiter(text_at(declared, "type") == "texts" ? ',' : '\0');
        }
        if (declared.contains("choices")) {
            option->check(CLI::IsMember(texts_at(declared, "choices")));
        }
    }
}

} // namespace crashlab
