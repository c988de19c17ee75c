#include "conflicts.hpp"

#include <algorithm>
#include <crashlab/text.hpp>
#include <unordered_map>
#include <unordered_set>

namespace crashlab::preflight {
namespace {

/// Such as "a, b and c". A long list is cut short.
std::string in_words(const Symbols& names) {
    constexpr std::size_t most_named = 6;
    if (names.size() < 2) {
        return names.empty() ? "nobody" : names[0];
    }
    const auto first = std::min(names.size(), most_named) - 1;
    return join(Symbols(names.begin(), names.begin() + first), ", ") + " and " +
           (names.size() > most_named ? std::to_string(names.size() - first) + " more" : names.back());
}

/// Who lays claim to each thing of one kind.
class Claims {
  public:
    void add(const std::string& thing, const std::string& claimant) { claimants_[thing].push_back(claimant); }

    void report(const char* finding, Findings& findings) const {
        for (const auto& [thing, claimants] : claimants_) {
            if (claimants.size() > 1) {
                findings[finding].push_back(in_words(claimants) + " share " + thing);
            }
        }
    }

  private:
    std::unordered_map<std::string, Symbols> claimants_;
};

void find_shared_things(const Manifest& manifest, Findings& findings) {
    std::map<const char*, Claims> claims;
    auto& ids = claims["duplicate_agent_identity"];
    auto& users = claims["shared_execution_user"];
    auto& domains = claims["shared_process_domain"];
    auto& ports = claims["same_host_port_collision"];
    auto& roots = claims["shared_owned_root"];
    auto& credentials = claims["shared_credential_reference"];
    auto& channels = claims["shared_channel_reference"];
    auto& stores = claims["duplicate_store_identity"];
    for (std::size_t index = 0; index < manifest.agents.size(); ++index) {
        const auto& agent = manifest.agents[index];
        const auto claim_each = [&](Claims& kind, const std::string& noun, const Symbols& things) {
            std::ranges::for_each(things, [&](const auto& thing) { kind.add(noun + thing, agent.id); });
        };
        ids.add("the id " + agent.id, "agents[" + std::to_string(index) + "]");
        users.add("the user " + agent.user + " on " + agent.host, agent.id);
        domains.add("the process domain " + agent.domain + " on " + agent.host, agent.id);
        for (const auto& [service, port] : agent.listeners) {
            ports.add("port " + std::to_string(port) + " on " + agent.host, agent.id + "'s " + service);
        }
        claim_each(roots, "the root ", agent.roots);
        claim_each(credentials, "the credential ", agent.credentials);
        claim_each(channels, "the channel ", agent.channels);
    }
    for (std::size_t index = 0; index < manifest.stores.size(); ++index) {
        stores.add("the id " + manifest.stores[index].id, "authoritative_stores[" + std::to_string(index) + "]");
    }
    for (const auto& [finding, kind] : claims) {
        kind.report(finding, findings);
    }
}

using Ids = std::unordered_set<std::string>;

void check_store(const Store& store, const Ids& agents, Findings& findings) {
    const auto add_if = [&](bool occurs, const std::string& finding, const std::string& words) {
        if (occurs) {
            findings[finding + ":" + store.id].push_back(store.id + " " + words);
        }
    };
    const auto writers = "is written by " + in_words(store.writers);
    const auto owner = store.owner.value_or("nobody");
    auto participants = store.writers;
    participants.insert(participants.end(), store.readers.begin(), store.readers.end());
    if (store.owner) {
        participants.push_back(owner);
    }
    std::ranges::sort(participants);
    participants.erase(std::unique(participants.begin(), participants.end()), participants.end());

    const bool owned = store.owner && agents.contains(owner);
    add_if(store.writable && (!owned || store.writers != Symbols{owner}), "store_owner_mismatch",
           owned ? "belongs to " + owner + ", but " + writers : "is writable, but no declared agent owns it");
    add_if(!store.writable && (store.owner || !store.writers.empty()), "readonly_store_has_writer",
           "is read-only, but belongs to " + owner + " and " + writers);
    add_if(store.shared && store.writers.size() > 1, "shared_store_multiple_writers", "is shared, and " + writers);
    add_if(store.shared && !store.has_transport, "shared_store_transport_missing", "is shared, but has no transport");
    add_if(store.shared && participants.size() < 2, "shared_store_insufficient_participants",
           "is shared, but is used only by " + in_words(participants));
    add_if(!store.shared && participants.size() > 1, "nonshared_store_multiple_participants",
           "is not shared, but is used by " + in_words(participants));
}

Symbols missing_from(const Ids& wanted, const Ids& present) {
    Symbols missing;
    std::ranges::copy_if(wanted, std::back_inserter(missing), [&](const auto& id) { return !present.contains(id); });
    std::ranges::sort(missing);
    return missing;
}

void check_inference(const Inference& inference, const Ids& agents, Findings& findings) {
    const Ids clients(inference.clients.begin(), inference.clients.end());
    if (const auto left_out = missing_from(agents, clients); !left_out.empty()) {
        findings["inference_client_set_incomplete"].push_back(inference.id + "'s clients lack " + in_words(left_out));
    }
    if (const auto strangers = missing_from(clients, agents); !strangers.empty()) {
        findings["inference_client_set_incomplete"].push_back("no agent is declared for " + in_words(strangers));
    }
    if (inference.request_identity != "per-client") {
        findings["inference_attribution_missing"] = {inference.id + " does not tell its clients apart (per-client)"};
    }
    if (inference.contention_test == inference.failure_test) {
        findings["inference_canaries_not_distinct"] = {inference.id + " has one test for contention and for failure"};
    }
}

} // namespace

Findings find_conflicts(const Manifest& manifest) {
    Findings findings;
    find_shared_things(manifest, findings);
    Ids agents;
    for (const auto& agent : manifest.agents) {
        agents.insert(agent.id);
    }
    for (const auto& store : manifest.stores) {
        check_store(store, agents, findings);
    }
    check_inference(manifest.inference, agents, findings);
    for (auto& finding : findings) {
        std::ranges::sort(finding.second);
    }
    return findings;
}

} // namespace crashlab::preflight
