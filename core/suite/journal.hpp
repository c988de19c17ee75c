#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "core/evidence/store.hpp"

namespace crashlab {

inline constexpr const char* journal_file = "trials.jsonl";

/// Visits each whole line of a run's journal. A killed lab may have left half of one at the end.
void for_each_journal_line(const fs::path& run, const std::function<void(std::string_view line)>& visit);

/// Visits each digest, less any mention of evidence that a search has since dropped.
void for_each_digest(const fs::path& run, const std::function<void(std::string_view digest)>& visit);

/// The digests of a run's finished trials. They stay on disk, so that memory does not grow with the run.
class Journal {
  public:
    /// Takes over whatever an earlier command finished in this directory, but for trials that ended in `error`.
    explicit Journal(const OutputDirectory& directory);

    void append(const json::object& digest);
    /// Gives the digest that the earlier command stored under this key, once.
    std::optional<json::object> recall(const std::string& key);
    /// Refuses to go on from trials of a scenario whose files have changed since.
    void check_unchanged(const std::string& scenario, const std::string& inputs_sha256) const;
    std::int64_t next_number() { return ++last_number_; }

  private:
    struct Place {
        std::int64_t offset;
        std::size_t size;
    };

    Descriptor file_;
    std::int64_t last_number_ = 0;
    std::multimap<std::string, Place> earlier_;
    std::unordered_map<std::string, std::string> earlier_inputs_;
};

} // namespace crashlab
