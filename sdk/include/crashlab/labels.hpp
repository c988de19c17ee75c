#pragma once

#include <crashlab/json.hpp>
#include <crashlab/text.hpp>

// A label is `{name, value, note?}`: something that a fixture wants said wherever a verdict is. A subject is a
// judgement, a digest, a scenario's entry or a run's summary.
namespace crashlab {

/// Adds to the subject's `labels`, and keeps each name as a member too, with its values.
inline void add_labels(json::object& subject, const json::array& labels) {
    for (const auto& label : labels) {
        auto& all = subject.emplace("labels", json::array()).first->value().as_array();
        if (std::ranges::find(all, label) != all.end()) {
            continue;
        }
        all.push_back(label);
        std::vector<std::string> values;
        for (const auto& other : all) {
            if (other.at("name") == label.at("name")) {
                values.emplace_back(text_of(other.at("value")));
            }
        }
        std::ranges::sort(values);
        values.erase(std::unique(values.begin(), values.end()), values.end());
        subject[text_of(label.at("name"))] = join(values, ", ");
    }
}

/// For the end of a verdict's line, such as " (scripted model)". Empty with no labels.
inline std::string labels_in_brief(const json::object& subject) {
    std::vector<std::string> parts;
    for (const auto& label : array_at(subject, "labels")) {
        parts.push_back(text_at(label.as_object(), "value") + " " + text_at(label.as_object(), "name"));
    }
    return parts.empty() ? "" : " (" + join(parts, ", ") + ")";
}

/// One line for each label, with its note.
inline std::vector<std::string> labels_in_full(const json::object& subject) {
    std::vector<std::string> lines;
    for (const auto& item : array_at(subject, "labels")) {
        const auto& label = item.as_object();
        const auto note = text_at(label, "note");
        lines.push_back("The " + text_at(label, "name") + " was " + text_at(label, "value") + "." +
                        (note.empty() ? "" : " " + note));
    }
    return lines;
}

} // namespace crashlab
