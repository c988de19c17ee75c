#include <charconv>
#include <crashlab/boundary.hpp>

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

/// `written` is a name, with a port if it is not 80 or 443.
void serve_at(std::string written, std::size_t fixture, Plan& plan) {
    std::ranges::transform(written, written.begin(), ascii_lower);
    const auto colon = std::min(written.find(':'), written.size());
    const auto name = written.substr(0, colon);
    const bool local = name == "localhost" || name == "127.0.0.1";
    std::uint16_t port = 0;
    const char* end = written.data() + written.size();
    const bool bad_port =
        colon < written.size() && (std::from_chars(written.data() + colon + 1, end, port).ptr != end || port == 0);
    const bool numeric = name.find_first_not_of("0123456789.") == std::string::npos;
    if (bad_port || (numeric && !local) || name.size() > 253 ||
        name.find_first_not_of(std::string(name_letters) + ".") != std::string::npos) {
        throw invalid(quote(written) + R"( is not a host name like "api.example.com" or "localhost:8080")", "/host");
    }
    if (const auto [other, added] = plan.hosts.try_emplace(written, fixture); other->second != fixture) {
        throw invalid(quote(written) + " is already served by " + plan.fixtures[other->second].name, "/host");
    }
    const std::string address(local ? "127.0.0.1" : gateway_address);
    for (const int number : port != 0 ? std::vector<int>{port} : std::vector{80, 443}) {
        plan.endpoints.emplace(address, number);
    }
    plan.serves_tls = true;
}

std::string url_variable(std::string name) {
    for (auto& letter : name) {
        letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
    }
    return name + "_URL";
}

void add_workspace_files(json::array files, Plan& plan) {
    std::set<std::string> taken;
    for (const auto& file : plan.agent.workspace) {
        taken.insert(text_at(file.as_object(), "path"));
    }
    for (auto& file : files) {
        if (const auto path = text_at(file.as_object(), "path");
            taken.contains(path) && !flag_at(file.as_object(), "directory")) {
            throw invalid("another fixture already puts " + quote(path) + " in the workspace");
        }
        plan.agent.workspace.push_back(std::move(file));
    }
}

void add_fixture(const std::string& name, const Plugin<crashlab_fixture>& plugin, json::object given,
                 Planning& planning) {
    auto& plan = planning.plan;
    const auto index = plan.fixtures.size();
    const auto host = name + ".test";
    plan.fixtures.push_back({name, plugin, json::serialize(object_at(given, "config"))});
    plan.plugins.insert(plugin.entry);
    if (given.contains("files")) {
        add_workspace_files(std::move(given["files"].as_array()), plan);
    }
    std::ranges::move(texts_at(given, "protected"), std::back_inserter(plan.protected_globs));
    for (const auto& point : texts_at(given, "points")) {
        plan.points.push_back(std::string(name).append(" ").append(point));
    }
    if (given.contains("hosts")) {
        serve_at(host, index, plan);
        for (const auto& other : texts_at(given, "hosts")) {
            serve_at(other, index, plan);
        }
        planning.fixture_env[url_variable(name)] = "http://" + host;
    }
    for (const auto& variable : object_at(given, "env")) {
        planning.fixture_env[variable.key()] = variable.value();
    }
    planning.fixtures.push_back(json::object{{"name", name},
                                             {"use", plugin.entry->id},
                                             {"host", host},
                                             {"address", gateway_address},
                                             {"tools", array_at(given, "tools")}});
}

} // namespace

void plan_fixtures(Planning& planning) {
    for (const auto& member : object_at(planning.source.document, "fixtures")) {
        const std::string name(member.key());
        const auto& table = member.value().as_object();
        const auto pointer = "/fixtures" + pointer_to(name);
        within(pointer, [&] {
            check_name(name);
            const auto plugin = within("/use", [&] { return load_fixture(text_at(table, "use")); });
            const json::object request{
                {"name", name},
                {"settings",
                 planning.settings_for(plugin->schema, table, pointer, "/properties/fixtures/additionalProperties")}};
            add_fixture(name, plugin,
                        parse_object(ask(plugin->plan, bytes(json::serialize(request)), planning.project.table())),
                        planning);
        });
    }
}

} // namespace crashlab
