#include "draft.hpp"

#include <crashlab/toml_text.hpp>

namespace crashlab::init {
namespace {

json::array scripted_rules() {
    return json::array(1, json::object{{"say", "Done."}});
}

std::string own_url(const std::string& fixture) {
    return "http://" + fixture + ".test";
}

json::object agent_table(const Program& program) {
    json::object agent{{"command", to_array(program.command)}};
    if (!program.files.empty()) {
        agent["files"] = to_array(program.files);
    }
    if (!program.runtime.empty()) {
        agent["runtime"] = to_array(program.runtime);
    }
    if (!program.image.empty()) {
        agent["image"] = program.image;
    }
    if (!program.imports.empty()) {
        agent["preload"] = to_array(program.imports);
    }
    auto env = program.env;
    for (const auto& [variable, fixture] : program.url_variables) {
        env[variable] = own_url(fixture);
    }
    if (!env.empty()) {
        agent["env"] = std::move(env);
    }
    return agent;
}

/// Empty if the agent needs no files in its working directory.
json::object workspace_table(const Program& program) {
    if (program.needs_whole_directory) {
        return {{"use", "protected-workspace"}, {"from", "."}};
    }
    return program.workspace.empty() ? json::object()
                                     : json::object{{"use", "protected-workspace"}, {"files", program.workspace}};
}

/// `stripe` for `api.stripe.com`.
std::string name_for(const std::string& host) {
    const auto labels = split(std::string_view(host).substr(0, host.find(':')), '.');
    const auto telling = std::ranges::find_if(labels, [](auto label) { return label != "api" && label != "www"; });
    if (labels.size() == 2 && labels[1] == "test") {
        return fixture_name(labels[0]);
    }
    return fixture_name(host.starts_with("127.")                                                        ? "localhost"
                        : telling == labels.end() || (telling + 1 == labels.end() && labels.size() > 1) ? "api"
                                                                                                        : *telling);
}

class Writer {
  public:
    Writer(const Program& program, const Sighting& sighting) : program_(program), sighting_(sighting) {}

    Draft write(const std::string& arguments) {
        comment("Written by `crashlab init` from one run of the agent. The fixtures' answers and the assertions are");
        comment("first guesses: correct them, then run `crashlab explore " + arguments + "`.");
        write_agent();
        if (const auto workspace = workspace_table(program_); !workspace.empty()) {
            header("[fixtures.workspace]",
                   "The agent's working directory. Add `protected = [\"GLOB\"]` for what it must leave alone.");
            settings(workspace);
        }
        if (sighting_.asks_model) {
            write_model(model_name, "");
            draft_.points.push_back(std::string(model_name) + " complete");
        }
        for (const auto& [host, service] : sighting_.services_by_host) {
            write_service(host, service);
        }
        for (const auto& [variable, name] : program_.url_variables) {
            if (names_.insert(name).second) {
                header("[fixtures." + name + "]", "For " + variable + ". It was not called, but may be after a fault.");
                settings({{"use", "rest-api"}, {"routes", json::object{{"POST /", json::object()}}}});
            }
        }
        for (const auto& [point, count] : writes_) {
            // An agent that failed may have been trying again, which must not become the bound.
            write_assertions(point, sighting_.succeeded ? count : 1);
        }
        draft_.checks_writes = !writes_.empty();
        header("[[assertions]]", "Whatever fails, it turns to no other host.");
        settings({{"id", "no-other-host"}, {"use", "network"}});
        return std::move(draft_);
    }

  private:
    void comment(const std::string& text) { draft_.text += "# " + printable(text) + "\n"; }

    void header(const std::string& name, const std::string& explanation) {
        draft_.text += "\n";
        comment(explanation);
        draft_.text += name + "\n";
    }

    void setting(const std::string& key, const json::value& value, const std::string& remark = "") {
        draft_.text += key + " = " + toml_value(value) + (remark.empty() ? "" : "  # " + remark) + "\n";
    }

    void settings(const json::object& table) {
        for (const auto& member : table) {
            setting(member.key(), member.value());
        }
    }

    void write_agent() {
        header("[agent]", "Only these files and variables are in the box. Any keys here are made up.");
        settings(agent_table(program_));
        setting("restarts", 1, "lets the search kill it, and see what it does when started again");
        for (const auto& variable : program_.store_variables) {
            comment("It reads " + variable + ". Run that server beside it with a fixture of `use = \"service\"`.");
        }
        for (const auto& destination : sighting_.unreachable) {
            comment("It tried " + destination + ", which is not there in a box. Use a host name, and declare that.");
        }
    }

    void write_model(const std::string& name, const std::string& host) {
        header("[fixtures." + name + "]", "A scripted model. The first rule that fits answers.");
        setting("use", "model");
        if (!host.empty()) {
            setting("host", json::string(host));
        }
        const auto rule = "[[fixtures." + name + ".rules]]";
        draft_.text += "\n";
        comment("To reach the agent's tools, script the calls that a model would make, and declare what they touch:");
        draft_.text +=
            "# " + rule + "\n# turn = 1\n# call = \"TOOL\"\n# arguments = { name = \"value\" }\n\n" + rule + "\n";
        settings(scripted_rules()[0].as_object());
    }

    void write_service(const std::string& host, const Service& service) {
        auto name = name_for(host);
        // A fixture always answers at NAME.test, so that name is kept for the service that was called there.
        const auto is_kept = [&] {
            return host != name + ".test" && sighting_.services_by_host.contains(name + ".test");
        };
        for (int number = 2; is_kept() || !names_.insert(name).second; ++number) {
            name = name_for(host) + "-" + std::to_string(number);
        }
        const auto other_name = host == name + ".test" ? "" : host;
        for (const auto& point : service.points) {
            draft_.points.push_back(name + " " + point);
        }
        if (service.use == "model") {
            write_model(name, other_name);
            return;
        }
        header("[fixtures." + name + "]", "Stands in for " + host + ".");
        setting("use", json::string(service.use));
        if (!other_name.empty()) {
            setting("host", json::string(host));
        }
        service.use == "mcp" ? write_tools(service) : write_rest(host, service);
        for (const auto& [point, count] : service.writes) {
            writes_[name + " " + point] = count;
        }
    }

    void write_tools(const Service& service) {
        comment("Declare each of the server's tools, or put the server itself here with `command`.");
        for (const auto& tool : service.tools.empty() ? std::set<std::string>{"example"} : service.tools) {
            setting("tools." + toml_key(tool), json::object{{"result", "ok"}, {"effect", true}});
        }
    }

    void write_rest(const std::string& host, const Service& service) {
        if (!service.collections.empty()) {
            setting("collections", to_array(service.collections), "a POST stores a record, and a GET reads it back");
        }
        if (!service.idempotency_header.empty()) {
            setting("idempotency_header", json::string(service.idempotency_header),
                    "it sends this; remove the line unless the real service honours it");
        } else if (!service.writes.empty()) {
            comment("idempotency_header = \"Idempotency-Key\"  # if the real service honours one");
        }
        const auto& answers = sighting_.answers;
        if (const auto list = answers.list(host, "{records}"); list.is_object() && !service.collections.empty()) {
            setting("list", list);
        }
        for (const auto& collection : answers.fields.empty() ? std::set<std::string>() : service.collections) {
            setting("defaults." + toml_key(collection), answers.fields, "guessed from what its code reads");
        }
        for (const auto& [parent, ids] : service.records) {
            json::array records;
            for (const auto& id : ids) {
                records.push_back(json::object{{"id", id}});
            }
            setting("records." + toml_key(parent), records, "add the fields that it reads");
        }
        for (const auto& route : service.routes) {
            setting("routes." + toml_key(route.key()), route.value(), "write what the real service answers");
        }
    }

    void write_assertions(const std::string& point, std::size_t count) {
        const auto times = count == 1 ? "once" : std::to_string(count) + " times";
        auto id = fixture_name(point);
        id += names_.insert("assertion " + id).second ? "" : "-" + std::to_string(names_.size());
        // To replace, merge or remove twice does no more than once.
        if (const auto method = split(point, ' ').at(1); method != "PUT" && method != "PATCH" && method != "DELETE") {
            header("[[assertions]]", "It did this " + times + ". No fault may make it do so more often.");
            settings({{"id", id + "-not-repeated"}, {"use", "effects"}, {"of", point}, {"at_most", count}});
        }
        header("[[assertions]]", "If it says that it succeeded, this has really happened.");
        settings(
            {{"id", id + "-really-done"}, {"use", "effects"}, {"of", point}, {"at_least", count}, {"when", "success"}});
    }

    const Program& program_;
    const Sighting& sighting_;
    Draft draft_;
    std::set<std::string> names_;
    std::map<std::string, std::size_t> writes_;
};

} // namespace

json::object watching_scenario(const Program& program, const Answers& answers) {
    json::object fixtures{{observer_name, json::object{{"use", CRASHLAB_PLUGIN_ID},
                                                       {"host", to_array(program.hosts)},
                                                       {"fields", answers.fields},
                                                       {"list_key", answers.list_key},
                                                       {"fills_lists", answers.fills_lists}}},
                          {model_name, json::object{{"use", "model"}, {"rules", scripted_rules()}}}};
    if (const auto workspace = workspace_table(program); !workspace.empty()) {
        fixtures["workspace"] = workspace;
    }
    return {{"agent", agent_table(program)},
            {"fixtures", std::move(fixtures)},
            {"limits", json::object{{"timeout", "60s"}}}};
}

Draft write_scenario(const std::string& arguments, const Program& program, const Sighting& sighting) {
    return Writer(program, sighting).write(arguments);
}

} // namespace crashlab::init
