#include <charconv>

#include "core/gateway/live.hpp"
#include "core/gateway/recording.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/interfaces.hpp"
#include "core/scenario/packed_fixture.hpp"
#include "core/scenario/planning.hpp"

namespace crashlab {
namespace {

constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyz0123456789-_";

void check_name(const std::string& name) {
    if (name.empty() || name.size() > 63 || name.find_first_not_of(name_letters) != std::string::npos ||
        name[0] < 'a') {
        throw invalid("a fixture's name is also a host name: start it with a letter, and use only a-z, 0-9, - and _");
    }
    if (name == "disk") {
        throw invalid("the name \"disk\" is kept for disk points");
    }
}

struct Host {
    std::string name;
    /// 0 if none is written.
    int port;
    /// Both, in lower case.
    std::string written;
};

bool is_local(std::string_view name) {
    return name == "localhost" || name == loopback_address;
}

Host parse_host(std::string written) {
    std::ranges::transform(written, written.begin(), ascii_lower);
    const auto colon = std::min(written.find(':'), written.size());
    const auto name = written.substr(0, colon);
    std::uint16_t port = 0;
    const char* end = written.data() + written.size();
    const bool bad_port =
        colon < written.size() && (std::from_chars(written.data() + colon + 1, end, port).ptr != end || port == 0);
    const bool numeric = name.find_first_not_of("0123456789.") == std::string::npos;
    if (bad_port || (numeric && !is_local(name)) || name.size() > 253 ||
        name.find_first_not_of(std::string(name_letters) + ".") != std::string::npos) {
        throw invalid(quote(written) + R"( is not a host name like "api.example.com" or "localhost:8080")", "/host");
    }
    return {name, port, written};
}

/// A name keeps the address that it was first given.
std::string address_for(const std::string& name, std::string_view fresh, Plan& plan) {
    const bool local = is_local(name) || name.ends_with(".localhost");
    return plan.addresses.try_emplace(name, local ? loopback_address : fresh).first->second;
}

Problem already_served(const Host& host, std::string_view owner) {
    return invalid(quote(host.written) + " is already served by " + std::string(owner), "/host");
}

void serve_at(const Host& host, std::size_t fixture, Plan& plan) {
    if (const auto [other, added] = plan.hosts.try_emplace(host.written, fixture); other->second != fixture) {
        throw already_served(host, plan.fixtures[other->second].name);
    }
    const auto address = address_for(host.name, gateway_address, plan);
    for (const int port : host.port != 0 ? std::vector{host.port} : std::vector{80, 443}) {
        if (const auto relay = plan.relays.find({address, port}); relay != plan.relays.end()) {
            throw already_served(host, plan.fixtures[relay->second].name);
        }
        plan.endpoints.emplace(address, port);
    }
    plan.serves_tls = true;
}

/// Plain TCP does not say which name it was meant for, so each gets an address of its own.
void relay_at(const Host& host, int default_port, std::size_t fixture, Plan& plan) {
    const auto number = plan.addresses.size();
    const auto fresh = "127.78." + std::to_string(number / 250) + "." + std::to_string(number % 250 + 1);
    const Endpoint endpoint(address_for(host.name, fresh, plan), host.port != 0 ? host.port : default_port);
    if (plan.endpoints.contains(endpoint)) {
        throw already_served(host, "a fixture that speaks HTTP");
    }
    if (const auto [other, added] = plan.relays.try_emplace(endpoint, fixture); other->second != fixture) {
        throw already_served(host, plan.fixtures[other->second].name);
    }
}

std::string own_host_of(const std::string& name) {
    return name + ".test";
}

std::string variable_prefix(std::string name) {
    for (auto& letter : name) {
        letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
    }
    return name;
}

/// Makes the last fixture of the plan reachable, under its own name and those that it gave.
void add_hosts(const std::string& own_host, const json::object& given, Planning& planning) {
    auto& plan = planning.plan;
    const auto index = plan.fixtures.size() - 1;
    const auto prefix = variable_prefix(plan.fixtures[index].name);
    const auto& box = object_at(given, "box");
    const auto port = static_cast<int>(integer_at(box, "port"));
    auto hosts = texts_at(given, "hosts");
    hosts.insert(hosts.begin(), own_host);
    if (flag_at(box, "relay")) {
        for (const auto& host : hosts) {
            relay_at(parse_host(host), port, index, plan);
        }
        planning.fixture_env[prefix + "_HOST"] = own_host;
        planning.fixture_env[prefix + "_PORT"] = std::to_string(port);
    } else if (given.contains("hosts")) {
        for (const auto& host : hosts) {
            serve_at(parse_host(host), index, plan);
        }
        planning.fixture_env[prefix + "_URL"] = "http://" + own_host;
    }
}

void add_points(const std::string& name, const json::object& given, Planning& planning) {
    const bool relayed = flag_at(object_at(given, "box"), "relay");
    for (const auto& own : relayed ? std::vector<std::string>{"connect", "send"} : texts_at(given, "points")) {
        const auto& point = planning.plan.points.emplace_back(name + " " + own);
        if (relayed) {
            planning.plan.relay_points.push_back(point);
        }
        if (relayed || flag_at(given, "effects_unseen")) {
            planning.plan.blind_points.push_back(point);
        }
    }
    for (const auto& kind : object_at(given, "fault_kinds")) {
        auto& points = planning.plan.own_fault_kinds.emplace(kind.key(), json::array()).first->value().as_array();
        for (const auto& point : kind.value().as_array()) {
            points.emplace_back(name + " " + std::string(text_of(point)));
        }
    }
    for (const auto& own : texts_at(given, "effects_seen")) {
        planning.plan.seen_points.insert(name + " " + own);
    }
    auto& refusing = planning.plan.refusing_kinds;
    std::ranges::move(texts_at(given, "refusing_kinds"), std::inserter(refusing, refusing.end()));
    if (const auto* never = given.if_contains("never")) {
        planning.never[name] = *never;
    }
}

/// Refuses files that cannot be in one workspace with those of earlier fixtures.
void add_workspace_files(json::array files, Plan& plan) {
    constexpr std::size_t longest_name = 255;
    // For each path that is taken: whether it is a directory.
    std::map<std::string, bool> taken;
    const auto for_each_part = [](const json::value& file, const auto& visit) {
        const auto path = text_at(file.as_object(), "path");
        for (auto slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
            visit(path.substr(0, slash), true);
        }
        visit(path, flag_at(file.as_object(), "directory"));
    };
    for (const auto& file : plan.agent.workspace) {
        for_each_part(file, [&](const std::string& path, bool directory) { taken[path] = directory; });
    }
    for (auto& file : files) {
        for_each_part(file, [&](const std::string& path, bool directory) {
            if (const auto other = taken.find(path); other != taken.end() && !(directory && other->second)) {
                throw invalid("another fixture already puts " + quote(path) + " in the workspace");
            }
            if (path.size() - (path.rfind('/') + 1) > longest_name) {
                throw invalid(quote(path) + " has a name of more than 255 bytes");
            }
        });
        plan.agent.workspace.push_back(std::move(file));
    }
}

void add_recording(const crashlab_plugin& plugin, json::object& given, const Planning& planning) {
    const auto* table = static_cast<const crashlab_live_fixture*>(find_table(plugin, CRASHLAB_LIVE_FIXTURE));
    if (table == nullptr) {
        throw misbehaved(plugin, "names a recording, but lacks " CRASHLAB_LIVE_FIXTURE);
    }
    check_table(plugin, CRASHLAB_LIVE_FIXTURE, table);
    tell_plugin(plugin, [&] { table->attach(live_table()); });
    const auto path = text_at(given, "recording");
    const auto number = within("/recording", [&] { return open_recording(planning.project.directory(), path); });
    given["config"].as_object()[recording_member] = json::object{{"number", number}, {"path", path}};
}

void add_fixture(const std::string& name, const Plugin<crashlab_fixture>& plugin, json::object given,
                 Planning& planning) {
    auto& plan = planning.plan;
    const auto host = own_host_of(name);
    if (given.contains("recording")) {
        add_recording(*plugin.entry, given, planning);
    }
    plan.fixtures.push_back({name, plugin, json::serialize(object_at(given, "config"))});
    plan.plugins.insert(plugin.entry);
    if (given.contains("files")) {
        add_workspace_files(std::move(given["files"].as_array()), plan);
    }
    std::ranges::move(texts_at(given, "protected"), std::back_inserter(plan.protected_globs));
    if (const auto* box = given.if_contains("box")) {
        plan.fixtures.back().service = ServicePlan{.relayed = flag_at(box->as_object(), "relay")};
        planning.boxes[name] = *box;
    }
    add_points(name, given, planning);
    add_hosts(host, given, planning);
    for (const auto& variable : object_at(given, "env")) {
        planning.fixture_env[variable.key()] = variable.value();
    }
    for (const auto& file : array_at(given, "box_files")) {
        planning.fixture_files[text_at(file.as_object(), "path")] = file;
    }
    planning.fixtures.push_back(json::object{{"name", name},
                                             {"use", plugin.entry->id},
                                             {"host", host},
                                             {"address", gateway_address},
                                             {"tools", array_at(given, "tools")},
                                             {"describe", object_at(given, "describe")}});
}

std::vector<std::string> names_in_file_order(const json::object& fixtures, const Source& source) {
    std::vector<std::string> names;
    for (const auto& member : fixtures) {
        names.emplace_back(member.key());
    }
    std::ranges::stable_sort(names, {}, [&](const std::string& name) {
        const auto line = source.lines.find("/fixtures" + pointer_to(name));
        return line != source.lines.end() ? line->second : 0U;
    });
    return names;
}

void plan_fixture(const std::string& name, const json::object& table, const PackedFixture* packed, Planning& planning) {
    const auto plugin = within("/use", [&] { return load_fixture(text_at(table, "use")); });
    const json::object request{
        {"name", name},
        {"host", own_host_of(name)},
        {"address", gateway_address},
        {"env_prefix", variable_prefix(name)},
        {"settings", planning.settings_for(*plugin.entry, plugin->schema, table, "/fixtures" + pointer_to(name),
                                           "/properties/fixtures/additionalProperties")}};
    auto given = ask_for("fixture plan", *plugin.entry, plugin->plan, bytes(json::serialize(request)),
                         packed != nullptr ? packed->files() : planning.project.table());
    if (packed != nullptr) {
        packed->check_reach(given);
    }
    add_fixture(name, plugin, std::move(given), planning);
}

} // namespace

void plan_fixtures(Planning& planning) {
    const auto& fixtures = object_at(planning.source.document, "fixtures");
    for (const auto& name : names_in_file_order(fixtures, planning.source)) {
        const auto& table = object_at(fixtures, name);
        within("/fixtures" + pointer_to(name), [&] {
            check_name(name);
            if (!comes_from_pack(table)) {
                plan_fixture(name, table, nullptr, planning);
                return;
            }
            const auto& packed = planning.packed[name] = within(
                "/use", [&] { return std::make_shared<PackedFixture>(table, planning.project, planning.plan.notes); });
            packed->explaining([&] { plan_fixture(name, packed->table(), packed.get(), planning); });
        });
    }
}

} // namespace crashlab
