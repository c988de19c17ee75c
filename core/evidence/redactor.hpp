#pragma once

#include <set>

#include "core/evidence/ledger.hpp"

namespace crashlab {

/// Keeps credentials out of the evidence. It knows them by the name of the header, parameter or variable that
/// holds them, and then by their value wherever else they turn up.
class Redactor {
  public:
    /// Gives the value to store for a header or a variable.
    std::string named_value(std::string_view name, std::string_view value);
    /// Gives the request target to store.
    std::string target(std::string_view target);
    /// Hides known credentials, and makes the bytes fit in JSON.
    [[nodiscard]] std::string text(std::string_view bytes) const;
    /// For a call's fields. `sent_target` tells which of them came from the query.
    void fields(json::value& data, std::string_view sent_target);

    /// Cleans the scenario, the output, the files and the judgement's words. Call it after judging.
    void scrub(Ledger& ledger);

  private:
    void remember(std::string_view credential);
    [[nodiscard]] std::string hide_known(std::string_view bytes) const;
    void scrub_value(json::value& value, bool is_environment = false);

    std::set<std::string, std::less<>> known_;
};

} // namespace crashlab
