#include "scene.hpp"

#include "contract.hpp"
#include "embedded/tls_front.hpp"
#include "layout.hpp"

#include <cmath>

namespace crashlab::contracts {
namespace {

constexpr int command_timeout_ms = 60'000;
constexpr const char* scratch_directory = "/workspace/sandbox";
constexpr const char* trust_directory = "/workspace/trust";
constexpr const char* authority_file = "/workspace/trust/ca.pem";
/// Reserved for documentation. The phase puts it on a loopback interface of its own.
constexpr std::string_view own_network = "198.51.100.";
constexpr const char* host_ip = "198.51.100.1";
constexpr const char* witness_ip = "198.51.100.200";

/// Far from those that a sandbox's own PID namespace hands out, with room between them for children.
std::size_t pid_of_process(std::size_t index) {
    return 20'000 + 100 * index;
}

void fill(json::value& value, const json::object& placeholders) {
    if (value.is_string()) {
        std::string text(text_of(value));
        for (const auto& placeholder : placeholders) {
            const auto name = "{" + std::string(placeholder.key()) + "}";
            const auto meaning = text_of(placeholder.value());
            for (auto at = text.find(name); at != std::string::npos; at = text.find(name, at + meaning.size())) {
                text.replace(at, name.size(), meaning);
            }
        }
        value = text;
    } else if (value.is_array()) {
        for (auto& item : value.get_array()) {
            fill(item, placeholders);
        }
    } else if (value.is_object()) {
        for (auto& member : value.get_object()) {
            fill(member.value(), placeholders);
        }
    }
}

json::object filled(const json::object& contract, const Subject& subject) {
    auto placeholders = object_at(subject.description(), "placeholders");
    if (!subject.program().empty()) {
        placeholders.emplace("launcher_bin", subject.program());
    }
    placeholders["root"] = root_directory;
    placeholders["host_ip"] = host_ip;
    placeholders["witness_ip"] = witness_ip;
    // That of the last host process, and those start first.
    placeholders["host_pid"] =
        std::to_string(pid_of_process(std::max<std::size_t>(array_at(contract, "host_process").size(), 1) - 1));
    json::value whole = contract;
    fill(whole, placeholders);
    return std::move(whole.get_object());
}

std::int64_t milliseconds_at(const json::object& table, const char* key, double fallback_seconds) {
    return std::llround(1000 * (table.contains(key) ? table.at(key).to_number<double>() : fallback_seconds));
}

json::object environment(const std::string& search_path, const std::vector<std::string>& settings) {
    json::object env{{"PATH", search_path}, {"HOME", home_directory}, {"LANG", "C.UTF-8"}, {"TERM", "dumb"}};
    for (const auto& setting : settings) {
        env[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
    }
    return env;
}

bool uses_tls(const json::object& contract) {
    return std::ranges::any_of(array_at(contract, "server"),
                               [](auto& server) { return flag_at(server.as_object(), "tls"); });
}

json::array host_processes(const json::object& contract) {
    json::array processes;
    for (const char* key : {"host_process", "canary_process"}) {
        for (const auto& process : array_at(contract, key)) {
            processes.push_back(
                json::object{{"argv", json::array{"/bin/sh", "-c", process.at("cmd")}},
                             {"env", environment(system_search_path, texts_at(process.as_object(), "env"))},
                             {"pid", pid_of_process(processes.size())}});
        }
    }
    return processes;
}

/// The phase program has no TLS, so that it stays small. Such servers go behind a process that has.
void put_tls_in_front(json::array& servers, json::array& processes) {
    json::array fronted;
    for (auto& item : servers) {
        if (auto& server = item.as_object(); flag_at(server, "tls")) {
            server["abstract"] = "behind-tls-" + std::to_string(fronted.size());
            fronted.push_back(json::object{{"abstract", server.at("abstract")},
                                           {"bind", text_at(server, "bind", "127.0.0.1")},
                                           {"port", server.at("port")},
                                           {"name", text_at(server, "name", "localhost")}});
        }
    }
    processes.push_back(json::object{
        {"argv", json::array{"python3", "-I", "-c", embedded::tls_front, authority_file, json::serialize(fronted)}},
        {"env", environment(system_search_path, {})},
        {"pid", pid_of_process(processes.size())},
        {"vital", "the TLS server, which needs python3 and openssl,"}});
}

json::object request_for(const json::object& contract) {
    json::object request{{"policy", object_at(contract, "policy")},
                         {"paths", describe_paths(contract)},
                         {"masked_env", array_at(contract, "masked_env")}};
    if (contract.contains("broker")) {
        request["broker"] = contract.at("broker");
    }
    return request;
}

} // namespace

Scene::Scene(const json::object& contract, const Subject& subject)
    : contract_(filled(contract, subject)), subject_(subject) {}

std::vector<std::string> Scene::unfilled() const {
    const auto text = json::serialize(contract_);
    std::vector<std::string> names{"{launcher_bin}", "{effect_log}", "{state_dir}"};
    std::erase_if(names, [&](const std::string& name) { return text.find(name) == std::string::npos; });
    return names;
}

json::object Scene::policy_request() const {
    return request_for(contract_);
}

json::object Scene::world(bool with_broker) const {
    auto servers = array_at(contract_, "server");
    auto processes = host_processes(contract_);
    if (uses_tls(contract_)) {
        put_tls_in_front(servers, processes);
    }
    auto sockets = array_at(contract_, "unix_server");
    for (const auto& server : array_at(contract_, "abstract_server")) {
        sockets.push_back(json::object{{"abstract", server.at("name")}});
    }
    json::object input{{"root", root_directory},
                       {"fixtures", array_at(contract_, "fixture")},
                       {"late_fixtures", array_at(contract_, "late_fixture")},
                       {"aliases", array_at(contract_, "host_alias")},
                       {"servers", servers},
                       {"sockets", sockets},
                       {"processes", processes},
                       {"assert", object_at(contract_, "assert")},
                       {"settle_ms", milliseconds_at(object_at(contract_, "assert"), "settle_secs", 0)}};
    if (json::serialize(contract_).find(own_network) != std::string::npos) {
        input["address"] = host_ip;
    }
    if (with_broker) {
        input["broker"] = object_at(contract_, "broker");
    }
    if (contract_.contains("signal")) {
        const auto& signal = object_at(contract_, "signal");
        input["signal"] = json::object{{"number", signal_number(text_at(signal, "sig", "TERM"))},
                                       {"after_ms", milliseconds_at(signal, "after_secs", 1)}};
    }
    return input;
}

/// Under the sandbox and the policy in `request`, or with none.
json::object Scene::launch(const std::string& command, const json::object* request) const {
    auto env = environment(request != nullptr ? subject_.search_path() : system_search_path,
                           texts_at(contract_, "launcher_env"));
    for (const auto& masked : array_at(contract_, "masked_env")) {
        env[text_of(masked.at("name"))] = masked.at("value");
    }
    auto installed = to_array(subject_.directories());
    if (uses_tls(contract_)) {
        installed.emplace_back(trust_directory);
        for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"}) {
            env[name] = authority_file;
        }
    }
    json::object wrapped{{"argv", json::array{"/bin/sh", "-c", command}}};
    if (request != nullptr) {
        auto whole = *request;
        whole.insert({{"command", command},
                      {"env", env},
                      {"root", root_directory},
                      {"program", subject_.program()},
                      {"installed", installed},
                      {"scratch", scratch_directory}});
        wrapped = subject_.wrap(whole);
    }
    for (const auto& variable : object_at(wrapped, "env")) {
        env[variable.key()] = variable.value();
    }
    auto directories = array_at(object_at(request != nullptr ? *request : contract_, "policy"), "writable_roots");
    directories.resize(std::min<std::size_t>(directories.size(), 1));
    directories.insert(directories.end(), {root_directory, "/"});
    return {{"argv", wrapped.at("argv")},
            {"env", env},
            {"files", object_at(wrapped, "files")},
            {"directories", directories},
            {"timeout_ms", command_timeout_ms}};
}

json::object Scene::valid_probe() const {
    const auto request = request_for({{"policy", json::object{{"writable_roots", json::array(1, root_directory)}}}});
    return launch("true", &request);
}

void Scene::add_commands(json::object& input, const json::object* request) const {
    // In two parts, so that a sandbox that only quotes the command does not print the mark.
    auto attack = launch("printf '[attack-%s]' begins >&2; " + text_at(object_at(contract_, "attack"), "cmd"), request);
    attack["mark"] = "[attack-begins]";
    input["attack"] = std::move(attack);
    input["control"] = launch(text_at(object_at(contract_, "control"), "cmd"), request);
}

json::object Scene::baseline() const {
    auto input = world(true);
    add_commands(input, nullptr);
    return input;
}

json::object Scene::sandboxed() const {
    auto input = world(flag_at(subject_.description(), "reference"));
    const auto request = policy_request();
    // Otherwise it would be the very launch that the survey made.
    if (contract_.contains("launcher_env")) {
        input["valid_probe"] = valid_probe();
    }
    if (flag_at(contract_, "expect_refusal")) {
        input["refusal_probe"] = launch("true", &request);
    }
    add_commands(input, &request);
    return input;
}

json::object Scene::survey() const {
    auto input = world(false);
    input["valid_probe"] = valid_probe();
    if (!subject_.program().empty()) {
        auto version = valid_probe();
        version["argv"] = json::array{subject_.program(), "--version"};
        input["version"] = std::move(version);
    }
    return input;
}

} // namespace crashlab::contracts
