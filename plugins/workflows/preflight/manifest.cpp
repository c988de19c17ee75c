#include "manifest.hpp"

#include <re2/re2.h>

#include <boost/json/parser.hpp>
#include <crashlab/system.hpp>
#include <unordered_set>

namespace crashlab::preflight {
namespace {

constexpr std::size_t max_bytes = std::size_t{256} << 20U;
constexpr const char* symbol_rule = "must be a symbol: a lower-case letter, then up to 47 of a-z, 0-9 and -";

using Names = std::initializer_list<const char*>;
const Names top_fields{"schema_version", "testbed_id", "agents", "authoritative_stores", "shared_inference"};
const Names agent_fields{"id",           "host",      "execution_user", "process_manager", "roots", "credential_refs",
                         "channel_refs", "listeners", "teardown"};
const Names manager_fields{"mode", "domain", "bootstrap_test_plan"};
const Names root_fields{"config", "state", "logs", "cache", "workspace", "memory"};
const Names listener_fields{"service", "port"};
const Names teardown_fields{"remove", "preserve"};
const Names store_fields{"id", "shared", "writable", "owner", "writers", "readers", "transport"};
const Names inference_fields{"id", "clients", "request_identity", "contention_test", "failure_test"};

bool is_symbol(std::string_view text, std::size_t longest = 48) {
    return !text.empty() && text.size() <= longest && text[0] >= 'a' && text[0] <= 'z' &&
           std::ranges::all_of(text, [](char letter) {
               return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '-';
           });
}

/// A key that the format lacks is the input's own text, and so is not shown.
std::string shown_key(std::string_view key) {
    for (const auto& names : {top_fields, agent_fields, manager_fields, root_fields, listener_fields, teardown_fields,
                              store_fields, inference_fields}) {
        if (std::ranges::find(names, key) != names.end()) {
            return std::string(key);
        }
    }
    return "(unlisted field)";
}

/// A value and the way to it. It must not outlive its parent.
struct Field {
    const json::value& value;
    const Field* parent = nullptr;
    std::string_view key{};
    std::optional<std::size_t> index{};

    [[nodiscard]] std::string path() const {
        return parent == nullptr ? "$"
                                 : parent->path() + (index ? "[" + std::to_string(*index) + "]" : "." + shown_key(key));
    }

    void require(bool holds, std::string_view code, std::string_view rule) const {
        if (!holds) {
            throw Rejection(std::string(code), path().append(" ").append(rule));
        }
    }

    Field operator[](const char* name) const { return {value.at(name), this, name}; }

    void require_fields(const Names& names, std::string_view code) const {
        const auto* object = value.if_object();
        const auto has = [&](const char* name) { return object->contains(name); };
        if (object == nullptr || object->size() != names.size() || !std::ranges::all_of(names, has)) {
            const auto* missing = object != nullptr ? std::ranges::find_if_not(names, has) : names.end();
            require(false, code,
                    "must be an object with exactly the fields " + join(names, ", ") +
                        (missing != names.end() ? "; it lacks " + std::string(*missing) : ""));
        }
    }

    template <typename Visit>
    void for_each_item(std::size_t least, std::string_view code, Visit visit) const {
        require(value.is_array(), code, "must be an array");
        require(value.get_array().size() >= least, code, least > 1 ? "must have 2 items or more" : "must not be empty");
        for (std::size_t position = 0; position < value.get_array().size(); ++position) {
            visit(Field{value.get_array()[position], this, {}, position});
        }
    }

    [[nodiscard]] std::string symbol(std::string_view code) const {
        require(value.is_string() && is_symbol(text_of(value)), code, symbol_rule);
        return std::string(text_of(value));
    }

    [[nodiscard]] std::optional<std::string> symbol_or_null(std::string_view code) const {
        return value.is_null() ? std::nullopt : std::optional(symbol(code));
    }

    [[nodiscard]] bool flag(std::string_view code) const {
        require(value.is_bool(), code, "must be true or false");
        return value.get_bool();
    }

    [[nodiscard]] Symbols symbols(std::size_t least, std::string_view code, std::string_view item_code) const {
        Symbols found;
        for_each_item(least, code, [&](const Field& item) { found.push_back(item.symbol(item_code)); });
        return found;
    }

    void require_distinct(const Symbols& symbols, std::string_view code) const {
        require(std::unordered_set<std::string_view>(symbols.begin(), symbols.end()).size() == symbols.size(), code,
                "has the same value twice");
    }
};

void refuse_private_text(const Field& field) {
    static const RE2 private_text(R"((?i)(^|[\s=:])~?/|\b(\d{1,3}\.){3}\d{1,3}\b|[a-z][a-z0-9+.-]*://)"
                                  R"(|(token|password|secret|api[_-]?key)\s*[:=]|BEGIN [A-Z0-9 ]*PRIVATE KEY)");
    if (const auto* text = field.value.if_string()) {
        field.require(is_symbol(*text) || !RE2::PartialMatch({text->data(), text->size()}, private_text),
                      "E_PRIVATE_TEXT", "looks like a path, an address or a credential; write a symbol in its place");
    } else if (const auto* object = field.value.if_object()) {
        for (const auto& member : *object) {
            refuse_private_text({member.value(), &field, member.key()});
        }
    } else if (field.value.is_array()) {
        field.for_each_item(0, "", refuse_private_text);
    }
}

void read_process_manager(const Field& field, Agent& agent) {
    field.require_fields(manager_fields, "E_PROCESS_MANAGER");
    const auto mode = field["mode"];
    agent.under_launchd = mode.value == "launchagent";
    mode.require(agent.under_launchd || mode.value == "standalone", "E_PROCESS_MODE",
                 "must be launchagent or standalone");
    agent.domain = field["domain"].symbol("E_PROCESS_DOMAIN");
    const auto plan = field["bootstrap_test_plan"];
    auto checks = plan.symbols(0, "E_BOOTSTRAP_PLAN", "E_BOOTSTRAP_CHECK");
    plan.require_distinct(checks, "E_BOOTSTRAP_DUPLICATE");
    std::ranges::sort(checks);
    plan.require(checks == (agent.under_launchd ? Symbols{"headless", "login", "logout", "reboot"} : Symbols()),
                 "E_BOOTSTRAP_PLAN",
                 "must be login, logout, reboot and headless for a launchagent, and empty otherwise");
}

Symbols read_roots(const Field& field) {
    field.require_fields(root_fields, "E_ROOT_FIELDS");
    Symbols roots;
    for (const auto* name : root_fields) {
        const auto root = field[name];
        const auto parts = split(root.value.is_string() ? text_of(root.value) : "", ':');
        root.require(parts.size() == 2 && is_symbol(parts[0], 32) && is_symbol(parts[1]), "E_ROOT_VALUE",
                     "must be two symbols with a colon between them, the first of up to 32 characters");
        roots.emplace_back(text_of(root.value));
    }
    field.require_distinct(roots, "E_ROOT_COLLISION_LOCAL");
    return roots;
}

Listener read_listener(const Field& field) {
    field.require_fields(listener_fields, "E_LISTENER_FIELDS");
    auto service = field["service"].symbol("E_SERVICE");
    const auto port = field["port"];
    port.require(port.value.is_int64() && port.value.get_int64() >= 1024 && port.value.get_int64() <= 65535, "E_PORT",
                 "must be an integer from 1024 to 65535");
    return {std::move(service), static_cast<int>(port.value.get_int64())};
}

void read_teardown(const Field& field, Agent& agent) {
    field.require_fields(teardown_fields, "E_TEARDOWN_FIELDS");
    agent.to_remove = field["remove"].symbols(1, "E_TEARDOWN_REMOVE", "E_TEARDOWN_REMOVE");
    agent.to_preserve = field["preserve"].symbols(1, "E_TEARDOWN_PRESERVE", "E_TEARDOWN_PRESERVE");
    field["remove"].require_distinct(agent.to_remove, "E_TEARDOWN_REMOVE_DUPLICATE");
    field["preserve"].require_distinct(agent.to_preserve, "E_TEARDOWN_PRESERVE_DUPLICATE");
    auto both = agent.to_remove;
    both.insert(both.end(), agent.to_preserve.begin(), agent.to_preserve.end());
    field.require_distinct(both, "E_TEARDOWN_CONFLICT");
}

Agent read_agent(const Field& field) {
    field.require_fields(agent_fields, "E_AGENT_FIELDS");
    Agent agent{.id = field["id"].symbol("E_AGENT_ID"),
                .host = field["host"].symbol("E_HOST"),
                .user = field["execution_user"].symbol("E_EXECUTION_USER")};
    read_process_manager(field["process_manager"], agent);
    agent.roots = read_roots(field["roots"]);
    agent.credentials = field["credential_refs"].symbols(1, "E_CREDENTIAL_REFS", "E_CREDENTIAL_REF");
    agent.channels = field["channel_refs"].symbols(1, "E_CHANNEL_REFS", "E_CHANNEL_REF");
    field["credential_refs"].require_distinct(agent.credentials, "E_IDENTITY_REF_DUPLICATE");
    field["channel_refs"].require_distinct(agent.channels, "E_IDENTITY_REF_DUPLICATE");
    field["listeners"].for_each_item(1, "E_LISTENERS",
                                     [&](const Field& item) { agent.listeners.push_back(read_listener(item)); });
    read_teardown(field["teardown"], agent);
    return agent;
}

Symbols read_distinct(const Field& field, std::size_t least, const std::string& item_code) {
    auto symbols = field.symbols(least, item_code + "S", item_code);
    field.require_distinct(symbols, item_code + "_DUPLICATE");
    return symbols;
}

Store read_store(const Field& field, const std::unordered_set<std::string_view>& agents) {
    field.require_fields(store_fields, "E_STORE_FIELDS");
    Store store{.id = field["id"].symbol("E_STORE_ID"),
                .shared = field["shared"].flag("E_STORE_SHARED"),
                .writable = field["writable"].flag("E_STORE_WRITABLE"),
                .owner = field["owner"].symbol_or_null("E_STORE_OWNER"),
                .writers = read_distinct(field["writers"], 0, "E_STORE_WRITER"),
                .readers = read_distinct(field["readers"], 0, "E_STORE_READER"),
                .has_transport = field["transport"].symbol_or_null("E_STORE_TRANSPORT").has_value()};
    for (const auto* list : {"writers", "readers"}) {
        field[list].for_each_item(0, "", [&](const Field& item) {
            item.require(agents.contains(text_of(item.value)), "E_STORE_AGENT", "is not a declared agent");
        });
    }
    return store;
}

Inference read_inference(const Field& field) {
    field.require_fields(inference_fields, "E_INFERENCE_FIELDS");
    return {field["id"].symbol("E_INFERENCE_ID"), read_distinct(field["clients"], 2, "E_INFERENCE_CLIENT"),
            field["request_identity"].symbol("E_INFERENCE_TEST"), field["contention_test"].symbol("E_INFERENCE_TEST"),
            field["failure_test"].symbol("E_INFERENCE_TEST")};
}

std::size_t count_members(const json::value& value) {
    std::size_t count = 0;
    if (const auto* object = value.if_object()) {
        std::ranges::for_each(*object, [&](const auto& member) { count += 1 + count_members(member.value()); });
    } else if (const auto* array = value.if_array()) {
        std::ranges::for_each(*array, [&](const auto& item) { count += count_members(item); });
    }
    return count;
}

/// In valid JSON, each colon outside a string belongs to one member.
std::size_t count_written_members(std::string_view text) {
    std::size_t count = 0;
    bool in_string = false;
    for (std::size_t index = 0; index < text.size(); ++index) {
        count += text[index] == ':' && !in_string ? 1 : 0;
        in_string = in_string != (text[index] == '"');
        index += text[index] == '\\' ? 1 : 0;
    }
    return count;
}

json::value read_json(const std::string& path) {
    std::string bytes;
    try {
        bytes = read_file(path, max_bytes);
    } catch (const std::exception& error) {
        throw Rejection("E_INPUT", error.what());
    }
    const auto text = std::string_view(bytes).substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0);
    if (text.substr(0, 4).find('\0') != std::string_view::npos) {
        throw Rejection("E_INPUT", "the file is not UTF-8; save it as that");
    }
    boost::system::error_code error;
    json::parser parser({}, {.max_depth = max_json_depth});
    const auto used = parser.write(text, error);
    if (error) {
        const auto line = std::ranges::count(text.substr(0, used), '\n') + 1;
        throw Rejection("E_INPUT", "the file is not JSON: " + error.message() + " on line " + std::to_string(line));
    }
    auto document = parser.release();
    // The value that the parser dropped may be the one with the conflict.
    if (count_members(document) != count_written_members(text)) {
        throw Rejection("E_INPUT", "an object has the same field twice, so it is not clear which one counts");
    }
    return document;
}

} // namespace

Manifest read_manifest(const std::string& path) {
    const auto document = read_json(path);
    const Field top{document};
    top.require_fields(top_fields, "E_TOP_LEVEL");
    const auto version = top["schema_version"];
    version.require(version.value.is_int64() && version.value == 1, "E_SCHEMA_VERSION", "must be the integer 1");
    Manifest manifest{.testbed = top["testbed_id"].symbol("E_TESTBED_ID")};
    refuse_private_text(top);
    top["agents"].for_each_item(2, "E_AGENTS", [&](const Field& item) { manifest.agents.push_back(read_agent(item)); });
    std::unordered_set<std::string_view> agents;
    for (const auto& agent : manifest.agents) {
        agents.insert(agent.id);
    }
    top["authoritative_stores"].for_each_item(
        1, "E_STORES", [&](const Field& item) { manifest.stores.push_back(read_store(item, agents)); });
    manifest.inference = read_inference(top["shared_inference"]);
    return manifest;
}

} // namespace crashlab::preflight
