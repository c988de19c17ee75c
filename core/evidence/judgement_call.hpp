#pragma once

#include "core/evidence/ledger.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/loader.hpp"

namespace crashlab {

/// Has one assertion judge a ledger. Its settings were accepted when it planned, so it may no longer refuse them.
inline json::object ask_to_judge(Plugin<crashlab_assertion> plugin, std::string_view settings, const Ledger& ledger) {
    const auto evidence = ledger.evidence();
    json::object result;
    try {
        result = ask_for("judgement", *plugin.entry, plugin->judge, bytes(settings), &evidence);
    } catch (const Problem& problem) {
        if (problem.status == CRASHLAB_FAILED) {
            throw;
        }
        throw misbehaved(*plugin.entry, std::string("refused to judge: ") + problem.what());
    }
    for (const auto& seq : array_at(result, "events")) {
        if (seq.to_number<double>() >= static_cast<double>(ledger.event_count())) {
            throw misbehaved(*plugin.entry, "cited the event " + json::serialize(seq) + ", which does not exist");
        }
    }
    return result;
}

} // namespace crashlab
