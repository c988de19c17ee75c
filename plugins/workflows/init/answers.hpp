#pragma once

#include <crashlab/json.hpp>

namespace crashlab::init {

/// What the stand-ins for the agent's services say. By default, bare records and empty lists.
struct Answers {
    /// The id of the record in a list that is not empty.
    static constexpr const char* sample_id = "1001";

    /// Takes in the fields that a source file seems to read from replies.
    void learn(const std::string& source);

    /// `given`, with the fields that it lacks.
    [[nodiscard]] json::object record(json::object given) const;
    [[nodiscard]] json::value list(std::string_view host, json::value records) const;
    /// For a read that names no record.
    [[nodiscard]] json::value read(std::string_view host, std::string_view path) const;

    json::object fields;
    /// Such as `data`. Empty for bare arrays.
    std::string list_key;
    bool fills_lists = false;
};

std::string_view last_segment(std::string_view path);
bool names_a_list(std::string_view path);

} // namespace crashlab::init
