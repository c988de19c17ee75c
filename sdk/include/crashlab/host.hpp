#pragma once

#include <crashlab/abi/host.h>

#include <crashlab/boundary.hpp>

namespace crashlab {

/// Set when the plugin is attached.
inline const crashlab_host* attached_host = nullptr;

inline void log(std::int32_t level, std::string_view text) {
    attached_host->log(level, bytes(text));
}

inline std::string sha256(std::string_view data) {
    return ask(attached_host->sha256, bytes(data));
}

/// Gives `[{pointer, message}]`.
inline json::array check_schema(std::string_view schema, std::string_view document) {
    return parse_json(ask(attached_host->check_schema, bytes(schema), bytes(document))).as_array();
}

/// The files that a scenario may name.
class Project {
  public:
    explicit Project(const crashlab_project* table) : table_(table) {}

    [[nodiscard]] std::string read(std::string_view path) const {
        return ask(table_->read, table_->context, bytes(path));
    }

    [[nodiscard]] json::array list(std::string_view directory) const {
        return std::move(parse_json(ask(table_->list, table_->context, bytes(directory))).as_array());
    }

  private:
    const crashlab_project* table_;
};

} // namespace crashlab
