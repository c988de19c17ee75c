#pragma once

#include <crashlab/abi/evidence.h>

#include <crashlab/boundary.hpp>
#include <optional>

namespace crashlab {

/// One trial's ledger.
class Evidence {
  public:
    explicit Evidence(const crashlab_evidence* table) : table_(table) {}

    /// Empty when the trial did not establish the fact, which must never be read as a pass.
    [[nodiscard]] json::object fact(std::string_view name) const {
        const auto text = table_->fact(table_->context, bytes(name));
        return text.data != nullptr ? parse_object(view(text)) : json::object();
    }

    [[nodiscard]] std::optional<std::string_view> blob(std::string_view name) const {
        const auto content = table_->blob(table_->context, bytes(name));
        return content.data != nullptr ? std::optional(view(content)) : std::nullopt;
    }

    [[nodiscard]] std::size_t event_count() const { return table_->event_count(table_->context); }

    [[nodiscard]] json::object event(std::size_t seq) const {
        return parse_object(view(table_->event(table_->context, seq)));
    }

    /// Visits the events of one type in order, holding only one in memory.
    template <typename Visit>
    void for_each(std::string_view type, Visit&& visit) const {
        const std::string opening = R"({"type":")" + std::string(type) + '"';
        for (std::size_t seq = 0, count = event_count(); seq < count; ++seq) {
            if (view(table_->event(table_->context, seq)).starts_with(opening)) {
                visit(event(seq));
            }
        }
    }

  private:
    const crashlab_evidence* table_;
};

} // namespace crashlab
