#include "catalog.hpp"
#include "contracts.hpp"
#include "plugin.hpp"

namespace crashlab::iops {
namespace {

/// Says what is wrong with an artifact, or nothing.
std::string find_damage(const json::object& artifact, const std::string& run_id,
                        const std::filesystem::path& directory) {
    const auto id = text_at(artifact, "artifact_id");
    const auto* kind = find_row(artifact_kinds, id);
    if (kind == nullptr || text_at(artifact, "locator") != locator_of(run_id, *kind)) {
        return "the artifact " + quote(id) + " is not one of this run's four files";
    }
    try {
        const auto content = read_regular_file(directory / kind->file);
        const bool intact =
            content && content->size() <= max_file_bytes && sha256(*content) == text_at(artifact, "sha256");
        return intact ? "" : std::string(kind->file) + " does not match its hash in the result";
    } catch (const std::system_error& error) {
        return error.what();
    }
}

bool verify_artifacts(const json::object& result, const std::filesystem::path& directory) {
    const auto& artifacts = array_at(result, "artifacts");
    std::string damage = artifacts.empty() ? "the result lists no artifact" : "";
    for (std::size_t index = 0; index < artifacts.size() && damage.empty(); ++index) {
        damage = find_damage(artifacts[index].as_object(), text_at(result, "run_id"), directory);
    }
    if (!damage.empty()) {
        log(CRASHLAB_LOG_WARNING, damage);
    }
    return damage.empty();
}

} // namespace

json::object summarize(const json::object& result) {
    json::array assertions;
    for (const auto& assertion : array_at(result, "assertions")) {
        assertions.push_back(
            json::object{{"assertion_id", assertion.at("assertion_id")}, {"outcome", assertion.at("outcome")}});
    }
    return {{"verdict", result.at("verdict")},
            {"provenance", result.at("provenance")},
            {"run_id", result.at("run_id")},
            {"scenario_id", result.at("scenario_id")},
            {"assertions", std::move(assertions)},
            {"authenticity", "not_authenticated"},
            {"limit", "This describes one run in a synthetic world. Hashes show damage, not who wrote the files."}};
}

json::object ReportFormat::read_trial(const json::object& request) {
    const std::filesystem::path path = text_at(request, "path");
    const auto document = Document::load(path);
    check_result(document);
    auto summary = summarize(document.root());
    if (flag_at(request, "verify")) {
        summary["artifact_integrity"] =
            verify_artifacts(document.root(), path.parent_path()) ? "verified" : "not_verified";
    }
    // Another tool's extensions may have any shape.
    if (const auto* extension = object_at(document.root(), "extensions").if_contains("crashlab");
        extension != nullptr && extension->is_object()) {
        if (const auto* hash = extension->get_object().if_contains("ledger_sha256");
            hash != nullptr && hash->is_string()) {
            summary["ledger_sha256"] = *hash;
        }
    }
    return summary;
}

} // namespace crashlab::iops
