#include "testbed.hpp"

#include <set>

#include "embedded/bindings_schema.hpp"

namespace crashlab::preflight {
namespace {

/// The symbols that each table of the bindings may name.
std::map<std::string, std::set<std::string>> declared_symbols(const Manifest& manifest) {
    std::map<std::string, std::set<std::string>> tables;
    for (const auto& agent : manifest.agents) {
        const auto add = [&](const char* table, const Symbols& symbols) {
            tables[table].insert(symbols.begin(), symbols.end());
        };
        add("/users", {agent.user});
        add("/domains", {agent.domain});
        add("/roots", agent.roots);
        add("/canaries", agent.credentials);
        add("/canaries", agent.channels);
        add("/teardown", agent.to_remove);
        add("/teardown", agent.to_preserve);
        add("/inference/clients", {agent.id});
        for (const auto& listener : agent.listeners) {
            add("/addresses", {std::to_string(listener.port)});
        }
    }
    for (const auto& store : manifest.stores) {
        tables["/stores"].insert(store.id);
    }
    return tables;
}

std::string in_brief(std::vector<std::string> sentences) {
    constexpr std::size_t most_told = 4;
    if (const auto count = sentences.size(); count > most_told) {
        sentences.resize(most_told);
        sentences.push_back("and " + std::to_string(count - most_told) + " more");
    }
    return join(sentences, "; ");
}

} // namespace

Testbed::Testbed(const Manifest& declared, const std::string& bindings_path, const Desk& desk) : manifest(declared) {
    const auto file = desk.read_toml(bindings_path);
    const auto& document = file.at("document");
    const auto refuse = [&](const std::string& pointer, const std::string& cause) {
        const auto line = integer_at(object_at(file, "lines"), pointer, 1);
        throw Problem(CRASHLAB_INVALID, "invalid_bindings",
                      bindings_path + ":" + std::to_string(line) + ": " + pointer + (pointer.empty() ? "" : ": ") +
                          cause);
    };
    for (const auto& issue : check_schema(embedded::bindings_schema, json::serialize(document))) {
        refuse(text_at(issue.as_object(), "pointer"), text_at(issue.as_object(), "message"));
    }
    bindings = document.as_object();
    auto symbols = declared_symbols(manifest);
    for (const auto& [pointer, names] : symbols) {
        boost::system::error_code absent;
        const auto* table = document.find_pointer(pointer, absent);
        for (const auto& member : table != nullptr ? table->as_object() : json::object()) {
            if (!names.contains(member.key())) {
                refuse(pointer + pointer_to(member.key()), "the manifest does not declare this");
            }
        }
    }
    for (const auto& id : texts_at(bindings, "torn_down")) {
        if (!symbols["/inference/clients"].contains(id)) {
            refuse("/torn_down", "the manifest has no agent " + quote(id));
        }
    }
    for (const auto& member : object_at(bindings, "users")) {
        const auto user = find_user(member.value());
        if (!user) {
            refuse("/users" + pointer_to(member.key()), "this host has no such user");
        }
        users_.emplace(member.key(), *user);
    }
    for (const auto& agent : manifest.agents) {
        if (agent.host == text_at(bindings, "host")) {
            agents.push_back(&agent);
        } else {
            record("host", agent.id, {.unknowns = {"it is on " + agent.host + ", which is not observed from here"}},
                   "");
        }
    }
    if (agents.empty()) {
        refuse("/host", "the manifest has no agent on this host");
    }
}

const User* Testbed::user_of(const Agent& agent) const {
    const auto found = users_.find(agent.user);
    return found != users_.end() ? &found->second : nullptr;
}

const json::value* Testbed::bound(const char* table, const std::string& symbol, Notes& notes) const {
    const auto* binding = object_at(bindings, table).if_contains(symbol);
    if (binding == nullptr) {
        notes.unknowns.push_back(symbol + " is not bound in [" + table + "]");
    }
    return binding;
}

void Testbed::act_as(const Agent& agent, Notes& notes, const std::function<void()>& work) const {
    if (bound("users", agent.user, notes) != nullptr && !preflight::act_as(*user_of(agent), work)) {
        notes.unknowns.push_back("it takes root to try this as " + agent.id);
    }
}

void Testbed::record(std::string_view check, const std::string& subject, const Notes& notes,
                     const std::string& if_it_holds) {
    const auto* outcome = !notes.faults.empty() ? "failed" : !notes.unknowns.empty() ? "unknown" : "passed";
    const auto detail = in_brief(!notes.faults.empty() ? notes.faults : notes.unknowns);
    observations.push_back(json::object{{"check", check},
                                        {"subject", subject},
                                        {"outcome", outcome},
                                        {"detail", to_utf8(detail.empty() ? if_it_holds : detail)}});
}

} // namespace crashlab::preflight
