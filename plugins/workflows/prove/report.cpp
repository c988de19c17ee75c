#include "report.hpp"

#include <map>

#include "canonical.hpp"

namespace crashlab::prove {
namespace {

std::string verdict_of(const json::object& result) {
    static const std::map<std::string, std::string> verdicts{
        {"proven", "failed"},         {"not_proven", "passed"}, {"invalid", "inconclusive"},
        {"unstable", "inconclusive"}, {"error", "error"},       {"not_provable", "unsupported"}};
    return verdicts.at(text_at(result, "outcome"));
}

/// An attack that fails here shows a fix only if it worked before.
void weigh_fix(json::object& result, const json::object& before) {
    const bool held = result["outcome"] == "not_proven";
    const bool verified = held && before.at("outcome") == "proven";
    result["fix"] = verified ? "verified" : result["outcome"] == "proven" ? "not_fixed" : "unverified";
    if (held && !verified) {
        result["verdict"] = before.at("outcome") == "not_proven" ? "inconclusive" : verdict_of(before);
    }
    result["before"] = before;
}

json::array results_of(const Findings& findings) {
    auto results = array_at(findings.proof.result(), "specs");
    const auto earlier = findings.before ? array_at(findings.before->result(), "specs") : json::array();
    for (auto& item : results) {
        auto& result = item.as_object();
        if (!findings.mismatches.empty()) {
            result["outcome"] = "error";
            result["detail"] = "replay mismatch: " + findings.mismatches.front();
        }
        const auto verdict = verdict_of(result);
        result["verdict"] = verdict;
        for (const auto& before : earlier) {
            if (findings.mismatches.empty() && before.at("spec_id") == result["spec_id"]) {
                weigh_fix(result, before.as_object());
            }
        }
    }
    return results;
}

std::string overall_verdict(const json::array& results) {
    for (const auto* verdict : {"error", "failed", "inconclusive", "unsupported", "passed"}) {
        if (std::ranges::any_of(results, [&](const auto& result) { return result.at("verdict") == verdict; })) {
            return verdict;
        }
    }
    return "error";
}

std::string account_of(const json::object& result) {
    const auto reason = text_at(result, "reason");
    return text_at(result, "outcome") + (reason.empty() ? "" : " (" + reason + ")") + ": " + text_at(result, "detail");
}

std::string message_of(const json::object& result) {
    if (!result.contains("fix")) {
        return account_of(result);
    }
    const auto fix = text_at(result, "fix");
    const auto* heading = fix == "verified" ? "fix verified" : fix == "not_fixed" ? "not fixed" : "fix not verified";
    return std::string(heading) + "\nbefore, " + account_of(object_at(result, "before")) + "\nnow, " +
           account_of(result);
}

std::string text_of_spec(const json::object& result, bool replayed) {
    const auto title = text_at(result, "title");
    auto text = text_at(result, "spec_id") + (title.empty() ? "" : ": " + printable(title)) + "\n";
    const auto message = message_of(result);
    for (const auto line : split(message, '\n')) {
        text += "  " + printable(line) + "\n";
    }
    if (const auto count = integer_at(result, "not_replayable"); replayed && count > 0) {
        text +=
            "  checks taken as recorded, since they turn on what was redacted or cut: " + std::to_string(count) + "\n";
    }
    return text;
}

} // namespace

json::object report(const Findings& findings) {
    auto results = results_of(findings);
    const auto verdict = overall_verdict(results);
    json::object document{{"verdict", verdict}, {"notes", to_array(findings.notes)}};
    std::string text;
    json::array cases;
    for (const auto& item : results) {
        const auto& result = item.as_object();
        text += text_of_spec(result, findings.replayed);
        cases.push_back(json::object{{"id", result.at("spec_id")},
                                     {"title", result.at("title")},
                                     {"verdict", result.at("verdict")},
                                     {"message", join(split(message_of(result), '\n'), " | ")}});
    }
    for (const auto& mismatch : findings.mismatches) {
        text += "changed: " + printable(mismatch) + "\n";
    }
    text += "\nVerdict: " + verdict + (findings.replayed ? ", replayed from " : ". Evidence: ") +
            printable(findings.directory) + "\n";
    if (findings.mismatches.empty()) {
        const auto hash = digest(findings.proof.result());
        document["evidence_sha256"] = hash;
        text += "Evidence hash: " + hash + "\n";
    }
    if (findings.replayed) {
        document["mismatches"] = to_array(findings.mismatches);
    }
    document["specs"] = std::move(results);
    return {{"document", std::move(document)}, {"text", text}, {"verdict", verdict}, {"cases", std::move(cases)}};
}

} // namespace crashlab::prove
