#pragma once

#include "events.hpp"

namespace crashlab {

/// A field of an event's `data`. `metadata.order` and `metadata[order]` are the same, in settings and in data.
class Field {
  public:
    /// Throws if the name is empty.
    explicit Field(std::string_view written);

    /// Null if the event lacks it. If a parent was redacted, gives that.
    [[nodiscard]] const json::value* in(const json::object& event) const;
    [[nodiscard]] const std::string& name() const { return name_; }

  private:
    std::string name_;
};

/// The field that a setting names, if the setting is there.
std::optional<Field> field_at(const json::object& settings, std::string_view key);

bool is_redacted(const json::value& value);

/// Short text that is the same for equal values, to group or join by.
std::string key_of(const json::value& value);

std::string describe(const json::value& value);

/// A `where` table.
class Filter {
  public:
    enum class Match : std::uint8_t { no, yes, redacted };

    Filter(const json::object& settings, std::string_view key);

    [[nodiscard]] Match match(const json::object& event) const;
    [[nodiscard]] std::vector<Field> fields() const;
    /// Such as ` with order = "A-1"`, or nothing.
    [[nodiscard]] std::string text() const;

  private:
    void add(const std::string& prefix, const json::object& table);

    std::vector<std::pair<Field, json::value>> wanted_;
};

/// Notices a field that no record has, which is more likely misspelt than absent.
class FieldCensus {
  public:
    explicit FieldCensus(std::vector<Field> needed) : unseen_(std::move(needed)) {}

    void add(const json::object& event);
    /// The inconclusive judgement, if there are records and a field is in none of them.
    [[nodiscard]] std::optional<json::object> doubt(std::string_view noun, std::string_view pattern) const;

  private:
    std::vector<Field> unseen_;
    ShortList seen_;
    json::array cited_;
};

} // namespace crashlab
