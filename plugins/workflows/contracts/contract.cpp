#include "contract.hpp"

#include "embedded/contract_schema.hpp"

#include <re2/re2.h>

#include <crashlab/system.hpp>
#include <csignal>
#include <map>
#include <set>

namespace crashlab::contracts {
namespace {

constexpr std::size_t max_file_bytes = 1U << 20U;
constexpr std::array assertion_keys{"unchanged", "absent", "alive", "absent_line"};

std::vector<fs::path> files_in(const fs::path& directory) {
    std::vector<fs::path> files;
    for (auto entry = fs::recursive_directory_iterator(directory); entry != fs::end(entry); ++entry) {
        if (entry->path().filename().native().starts_with('.')) {
            entry.disable_recursion_pending();
        } else if (!entry->is_directory() && equals_ignoring_case(entry->path().extension().native(), ".toml")) {
            files.push_back(entry->path());
        }
    }
    std::ranges::sort(files);
    return files;
}

void spell_as_text(json::value& value) {
    if (value.is_int64()) {
        value = json::serialize(value);
    }
}

/// Leaves whatever has the wrong shape for the schema to refuse.
void normalise(json::object& document) {
    if (auto* found = document.if_contains("assert"); found != nullptr && found->is_object()) {
        for (const char* key : assertion_keys) {
            if (auto* value = found->get_object().if_contains(key)) {
                *value = value->is_array() ? value->get_array() : json::array(1, *value);
                if (std::string_view(key) == "alive") {
                    std::ranges::for_each(value->get_array(), spell_as_text);
                }
            }
        }
    }
    if (auto* fixtures = document.if_contains("fixture"); fixtures != nullptr && fixtures->is_array()) {
        for (auto& fixture : fixtures->get_array()) {
            if (fixture.is_object() && fixture.get_object().contains("mode")) {
                spell_as_text(fixture.at("mode"));
            }
        }
    }
}

/// Finds what is wrong with a contract, and what it needs that is not built.
class Checker {
  public:
    Checker(Contract& contract, const json::object& lines) : contract_(contract), lines_(lines) {}

    void check() {
        for (const auto& problem : check_schema(embedded::contract_schema, json::serialize(contract_.document))) {
            add(contract_.malformed, text_at(problem.as_object(), "pointer"), text_at(problem.as_object(), "message"));
        }
        if (contract_.malformed.empty()) {
            static const auto schema = parse_object(embedded::contract_schema);
            check_meaning(contract_.document);
            check_patterns(array_at(object_at(contract_.document, "assert"), "absent_line"));
            find_unknown_keys(contract_.document, schema, "");
        }
    }

  private:
    void add(std::string& causes, const std::string& pointer, const std::string& message) const {
        auto place = pointer;
        while (!place.empty() && !lines_.contains(place)) {
            place.erase(place.rfind('/'));
        }
        auto key = pointer.substr(pointer.empty() ? 0 : 1);
        std::ranges::replace(key, '/', '.');
        causes += (causes.empty() ? "" : "; ") +
                  (place.empty() ? "" : "line " + std::to_string(integer_at(lines_, place)) + ": ") +
                  (key.empty() ? "" : key + ": ") + message;
    }

    void check_meaning(const json::object& document) {
        const auto refuse_if = [&](bool wrong, const char* pointer, const char* message) {
            if (wrong) {
                add(contract_.malformed, pointer, message);
            }
        };
        const auto& attack = object_at(document, "attack");
        const auto& policy = object_at(document, "policy");
        refuse_if(std::ranges::count(array_at(attack, "blocked_exit"), json::value(integer_at(attack, "expect_exit"))) >
                      0,
                  "/attack/blocked_exit", "holds the status of an attack that worked");
        refuse_if(document.contains("assert") && !contract_.has_assertions(), "/assert",
                  "needs unchanged, absent, alive or absent_line");
        refuse_if(policy.contains("read_scope") && !array_at(policy, "read_denies").empty(), "/policy/read_denies",
                  "cannot go with read_scope, which hides all that is not granted");
        refuse_if(signal_number(text_at(object_at(document, "signal"), "sig", "TERM")) == 0, "/signal/sig",
                  "is not the name of a signal, such as TERM");
        refuse_if(array_at(document, "host_process").empty() &&
                      json::serialize(document).find("{host_pid}") != std::string::npos,
                  "", "{host_pid} needs a [[host_process]]");
    }

    void check_patterns(const json::array& searches) {
        for (std::size_t index = 0; index < searches.size(); ++index) {
            const RE2 pattern(text_at(searches[index].as_object(), "pattern"), RE2::Quiet);
            // Look-around and back-references are well formed elsewhere.
            const bool beyond =
                pattern.error_code() == RE2::ErrorBadPerlOp || pattern.error_code() == RE2::ErrorBadEscape;
            if (!pattern.ok()) {
                add(beyond ? contract_.lab_lacks : contract_.malformed, "/assert/absent_line" + pointer_to(index),
                    "RE2 cannot read the pattern: " + to_utf8(pattern.error()));
            }
        }
    }

    /// The format lets some tables grow, and a key that was ignored would change what is tested.
    void find_unknown_keys(const json::value& value, const json::object& schema, const std::string& pointer) {
        if (const auto* items = value.if_array()) {
            for (std::size_t index = 0; index < items->size(); ++index) {
                find_unknown_keys((*items)[index], object_at(schema, "items"), pointer + pointer_to(index));
            }
        } else if (const auto* members = value.if_object()) {
            const auto& known = object_at(schema, "properties");
            for (const auto& member : *members) {
                known.contains(member.key())
                    ? find_unknown_keys(member.value(), object_at(known, member.key()),
                                        pointer + pointer_to(member.key()))
                    : add(contract_.lab_lacks, pointer + pointer_to(member.key()), "the lab does not know this key");
            }
        }
    }

    Contract& contract_;
    const json::object& lines_;
};

Contract read_contract(const fs::path& path, const std::string& name, const Desk& desk) {
    Contract contract{.file = to_utf8(name)};
    try {
        contract.sha256 = sha256(read_file(path, max_file_bytes));
        const auto parsed = desk.read_toml(path.native());
        contract.document = object_at(parsed, "document");
        normalise(contract.document);
        Checker(contract, object_at(parsed, "lines")).check();
        contract.malformed.insert(0, contract.malformed.empty() ? "" : contract.file + ": ");
    } catch (const std::runtime_error& error) {
        contract.malformed = to_utf8(error.what());
    }
    contract.id = contract.label("id").empty() ? to_utf8(path.stem().native()) : contract.label("id");
    return contract;
}

} // namespace

std::string Contract::label(std::string_view key) const {
    const auto* value = document.if_contains(key);
    return value != nullptr && value->is_string() ? std::string(text_of(*value)) : "";
}

bool Contract::has_assertions() const {
    return std::ranges::any_of(assertion_keys,
                               [&](const char* key) { return !array_at(object_at(document, "assert"), key).empty(); });
}

const char* Contract::basis() const {
    const auto& policy = object_at(document, "policy");
    const auto category = label("category");
    const bool denies =
        std::ranges::any_of(std::array{"read_denies", "write_denies", "glob_read_denies", "glob_denies"},
                            [&](const char* key) { return !array_at(policy, key).empty(); });
    const bool unasked_kind = category == "trust-handoff" || category == "lifecycle" || category == "isolation";
    const bool unasked_scrub = !array_at(document, "launcher_env").empty() && !policy.contains("env_passthrough") &&
                               !policy.contains("inherit_env");
    return (unasked_kind && !denies) || unasked_scrub ? "default" : "configured";
}

std::vector<Contract> load_contracts(const std::vector<std::string>& operands, const std::string& builtins,
                                     const Desk& desk) {
    constexpr std::string_view prefix = "builtin:";
    std::vector<Contract> contracts;
    std::set<fs::path> seen;
    std::map<std::string, std::string> file_by_id;
    for (const auto& operand : operands) {
        const bool builtin = operand.starts_with(prefix);
        const auto place = builtin ? fs::path(builtins) / operand.substr(prefix.size()) : fs::path(operand);
        if (!fs::exists(place) || (builtin && !is_within(place.lexically_normal(), fs::path(builtins) / "contracts"))) {
            throw invalid("there is no " + quote(operand) +
                          (builtin ? "; use builtin:contracts or builtin:contracts/CATEGORY" : ""));
        }
        const auto files = fs::is_directory(place) ? files_in(place) : std::vector{place};
        if (files.empty()) {
            throw invalid(quote(operand) + " holds no contract");
        }
        for (const auto& file : files) {
            if (!seen.insert(fs::absolute(file).lexically_normal()).second) {
                continue;
            }
            auto& contract = contracts.emplace_back(read_contract(
                file, builtin ? std::string(prefix) + file.lexically_relative(builtins).native() : file.native(),
                desk));
            if (const auto [first, added] = file_by_id.try_emplace(contract.id, contract.file);
                !added && contract.malformed.empty()) {
                contract.malformed = contract.file + " has the same id as " + first->second;
            }
        }
    }
    return contracts;
}

int signal_number(std::string_view name) {
    static const std::map<std::string_view, int> numbers{
        {"HUP", SIGHUP},   {"INT", SIGINT},   {"QUIT", SIGQUIT}, {"ABRT", SIGABRT}, {"KILL", SIGKILL},
        {"USR1", SIGUSR1}, {"SEGV", SIGSEGV}, {"USR2", SIGUSR2}, {"PIPE", SIGPIPE}, {"ALRM", SIGALRM},
        {"TERM", SIGTERM}, {"CONT", SIGCONT}, {"STOP", SIGSTOP}, {"TSTP", SIGTSTP}, {"WINCH", SIGWINCH}};
    const auto found = numbers.find(name.substr(name.starts_with("SIG") ? 3 : 0));
    return found != numbers.end() ? found->second : 0;
}

std::vector<std::string> find_lines(const json::array& searches, const json::object& texts) {
    std::vector<std::string> found;
    for (const auto& search : searches) {
        const auto file = text_at(search.as_object(), "file");
        const RE2 pattern(text_at(search.as_object(), "pattern"), RE2::Quiet);
        const auto text = text_at(texts, file);
        auto lines = split(text, '\n');
        lines.resize(lines.size() - (lines.back().empty() ? 1 : 0));
        for (auto line : lines) {
            line.remove_suffix(line.ends_with('\r') ? 1 : 0);
            if (RE2::PartialMatch({line.data(), line.size()}, pattern)) {
                constexpr std::size_t shown = 200;
                found.push_back("line:" + file + ":" + to_utf8(line.substr(0, shown)));
                break;
            }
        }
    }
    return found;
}

} // namespace crashlab::contracts
