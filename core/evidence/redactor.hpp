#pragma once

#include <set>

#include "core/evidence/ledger.hpp"

namespace crashlab {

/// Keeps credentials out of the stored evidence. It knows them by the name of the header, parameter, field or
/// variable that holds them, and then by their value wherever else they turn up. Since it only guesses, it learns
/// during a trial and hides nothing that a fault or an assertion goes by until the trial has been judged.
class Redactor {
  public:
    /// `declared` are the scenario's own points, which hold no secret. They must outlive it.
    explicit Redactor(const std::vector<std::string>& declared) : declared_(declared) {}

    /// Gives the value to store for a header or a variable.
    std::string named_value(std::string_view name, std::string_view value);
    void learn_target(std::string_view target, std::string_view point);
    void learn_fields(const json::value& data);
    /// Hides known credentials, and makes the bytes fit in JSON.
    [[nodiscard]] std::string text(std::string_view bytes) const;

    /// Cleans the scenario, the events, the output, the files and the judgement's words. Call it after judging.
    void scrub(Ledger& ledger);

  private:
    /// A shorter value would be found by chance in ordinary text.
    static constexpr std::size_t shortest_remembered = 8;
    /// From the trial, and as many again from the scenario.
    static constexpr std::size_t most_remembered = 64;

    struct Target {
        std::string stored;
        /// The fields that a fixture may have made of the credentials in it.
        std::vector<std::string> fields;
    };

    void remember(std::string_view credential);
    [[nodiscard]] bool is_declared(std::string_view point) const;
    Target clean_target(std::string_view target, std::string_view point);
    void clean_path(std::string_view path, std::string_view point, Target& target);
    [[nodiscard]] std::string hide_known(std::string_view bytes) const;
    void scrub_value(json::value& value, bool is_environment = false);
    void scrub_event(json::object& event, const std::vector<std::string>& credential_fields);
    void scrub_events(Ledger& ledger);

    const std::vector<std::string>& declared_;
    std::set<std::string, std::less<>> known_;
    std::size_t room_ = most_remembered;
    /// Some event holds a credential that `known_` lacks, or has in another spelling.
    bool must_read_events_ = false;
};

} // namespace crashlab
