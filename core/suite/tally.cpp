#include "core/suite/tally.hpp"

#include <cmath>
#include <crashlab/labels.hpp>

#include "core/evidence/judge.hpp"

namespace crashlab {
namespace {

double rounded(double chance) {
    return std::round(chance * 1e4) / 1e4;
}

void add_counts(json::object& entry, const Counts& counts) {
    std::size_t total = 0;
    for (const auto& count : counts) {
        total += count.second;
    }
    entry["trials"] = total;
    entry["counts"] = json::object(counts.begin(), counts.end());
}

} // namespace

json::object pass_statistics(const Counts& counts) {
    constexpr double z = 1.959964;
    const auto count = [&](const char* verdict) { return counts.contains(verdict) ? counts.at(verdict) : 0; };
    const auto judged = count("passed") + count("failed") + count("inconclusive");
    if (judged < 2) {
        return {};
    }
    const auto passes = static_cast<double>(count("passed"));
    const auto total = static_cast<double>(judged);
    const double centre = (passes + z * z / 2) / (total + z * z);
    const double reach = z * std::sqrt(passes * (total - passes) / total + z * z / 4) / (total + z * z);

    json::object all_pass;
    double chance = 1;
    for (std::size_t k = 1; k <= judged; ++k) {
        const auto drawn = static_cast<double>(k - 1);
        chance *= std::max(passes - drawn, 0.0) / (total - drawn);
        if (k <= 10 || k == 100 || k == judged) {
            all_pass[std::to_string(k)] = rounded(chance);
        }
    }
    return {{"pass_rate", json::object{{"rate", rounded(passes / total)},
                                       {"low", std::abs(rounded(centre - reach))},
                                       {"high", rounded(centre + reach)}}},
            {"pass_k", all_pass}};
}

json::object summarize_scenario(json::object identity, const Counts& counts, const json::object& result) {
    add_counts(identity, counts);
    const auto conclusions = result.contains("verdict") ? result : pass_statistics(counts);
    identity.insert(conclusions.begin(), conclusions.end());
    identity.insert(result.begin(), result.end());
    identity.emplace("verdict", overall_verdict(counts));
    return identity;
}

json::object summarize_run(std::string_view command, json::array scenarios, std::string_view stopped) {
    json::object summary{{"command", command}, {"findings", json::array()}, {"known_findings", json::array()}};
    Counts trials;
    Counts verdicts;
    for (auto& item : scenarios) {
        auto& scenario = item.as_object();
        ++verdicts[text_at(scenario, "verdict")];
        add_labels(summary, array_at(scenario, "labels"));
        for (const auto& count : object_at(scenario, "counts")) {
            trials[count.key()] += count.value().to_number<std::size_t>();
        }
        for (const auto* key : {"findings", "known_findings"}) {
            std::ranges::copy(array_at(scenario, key), std::back_inserter(summary[key].as_array()));
            scenario.erase(key);
        }
    }
    if (!stopped.empty()) {
        summary["stopped"] = stopped;
        // What never ran has not passed.
        ++verdicts["inconclusive"];
    }
    summary["verdict"] = verdicts.empty() ? "skipped" : overall_verdict(verdicts);
    add_counts(summary, trials);
    for (const auto* key : {"pass_rate", "pass_k", "coverage", "reason"}) {
        if (const auto* value = scenarios.size() == 1 ? scenarios[0].as_object().if_contains(key) : nullptr) {
            summary[key] = *value;
        }
    }
    summary["scenarios"] = std::move(scenarios);
    return summary;
}

} // namespace crashlab
