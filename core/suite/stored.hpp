#pragma once

#include "core/suite/run_report.hpp"

// Reads what a command left. Nothing here writes.
namespace crashlab {

inline constexpr const char* run_file = "run.json";
inline constexpr const char* summary_file = "summary.json";

/// What reports are made from. The digests stay on disk, and their `evidence` is relative to the summary's `output`.
struct Results {
    json::object summary;
    ForEachDigest for_each;

    void for_each_parsed(const std::function<void(json::object& digest)>& visit) const {
        for_each([&](std::string_view line) {
            auto digest = parse_object(line);
            visit(digest);
        });
    }
};

struct StoredRun {
    fs::path path;
    /// Its `run.json`.
    json::object description;
    Results results;
};

struct StoredTrial {
    /// As its format tells it, with `artifact_integrity` if that was asked for.
    json::object summary;
    /// Empty for another tool's trial.
    std::string ledger_sha256;

    /// Refuses a ledger that is damaged, or that holds another verdict.
    [[nodiscard]] Ledger load(const fs::path& directory) const;
};

bool is_run(const fs::path& path);

/// A run that never concluded gets a summary from its journal. Refuses a journal that differs from its hash.
StoredRun read_run(const fs::path& path);

/// What is wrong with a run's journal and with the evidence that it should have kept.
std::vector<std::string> find_damage_in_run(const fs::path& path);

StoredTrial read_trial(const fs::path& result_file, bool verify);

/// One trial, as if it were a run. `directory` is where its evidence lies, if it was stored.
Results results_of_trial(const Ledger& ledger, const fs::path& directory = {}, std::string_view ledger_sha256 = {});

/// What never ran has not passed: lowers a verdict that is no worse to `inconclusive`, and gives the reason.
void cast_doubt(json::object& entry, std::string_view code, std::string_view message);

} // namespace crashlab
