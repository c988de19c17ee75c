#include "core/conformance/checks.hpp"

#include "core/base/schema.hpp"
#include "core/loader/interfaces.hpp"
#include "core/loader/loader.hpp"
#include "core/loader/search_path.hpp"

namespace crashlab::conformance {
namespace {

/// About the least that fits a schema.
json::value least_value(const json::value& root, const json::value& schema, int depth = 0) {
    constexpr int deepest = 16;
    const auto* rules = schema.if_object();
    if (rules == nullptr || depth > deepest) {
        return "a";
    }
    for (const auto* key : {"const", "default"}) {
        if (rules->contains(key)) {
            return rules->at(key);
        }
    }
    for (const auto* key : {"examples", "enum"}) {
        if (!array_at(*rules, key).empty()) {
            return array_at(*rules, key)[0];
        }
    }
    if (rules->contains("$ref")) {
        return least_value(root, root.at_pointer(text_at(*rules, "$ref").substr(1)), depth + 1);
    }
    const auto types = rules->contains("type") ? rules->at("type") : json::value(depth == 0 ? "object" : "string");
    const auto type = text_of(types.is_array() ? types.at(0) : types);
    if (type == "object") {
        json::object table;
        for (const auto& key : texts_at(*rules, "required")) {
            const auto* member = object_at(*rules, "properties").if_contains(key);
            table[key] = least_value(root, member != nullptr ? *member : true, depth + 1);
        }
        return table;
    }
    if (type == "array") {
        return json::array(1, least_value(root, rules->contains("items") ? rules->at("items") : true, depth + 1));
    }
    if (type == "integer" || type == "number") {
        return rules->contains("minimum") ? rules->at("minimum") : 1;
    }
    return type == "boolean" ? json::value(true) : json::value("a");
}

std::string first_misfit(const json::value& schema, const json::value& settings) {
    const auto issues = find_schema_issues(schema, settings);
    return issues.empty() ? "" : issues[0].pointer + (issues[0].pointer.empty() ? "" : ": ") + issues[0].message;
}

void check_id(const Subject& subject) {
    const auto& path = library_of(subject.plugin).path;
    const auto bundled = bundled_plugin_directory() / path.filename();
    if (fs::exists(bundled) && !fs::equivalent(bundled, path)) {
        throw repeated_id(path, bundled);
    }
}

void check_find(const Subject& subject) {
    std::vector<std::string> unknown{"", "crashlab.nothing/1"};
    bool offers_any = false;
    for (const auto& interface : known_interfaces()) {
        const std::string id = interface.id;
        unknown.insert(unknown.end(), {id + "000", id.substr(0, id.find('/'))});
        const auto* table = find_table(subject.plugin, id.c_str());
        offers_any = offers_any || table != nullptr;
        require(table == find_table(subject.plugin, interface.id), "find gives another table each time for " + id);
    }
    for (const auto& id : unknown) {
        require(find_table(subject.plugin, id.c_str()) == nullptr,
                "find gives a table for the unknown id " + quote(id));
    }
    require(offers_any, "it offers no interface that this program knows");
}

void check_tables(const Subject& subject) {
    for (const auto& interface : known_interfaces()) {
        if (const auto* table = find_table(subject.plugin, interface.id)) {
            check_table(subject.plugin, interface.id, table);
        }
    }
}

json::object run_check(const Check& check, const fs::path& path, const Options& options) {
    const auto ended = run_isolated(
        [&]() -> std::string {
            try {
                const auto& plugin = load_library(path);
                const InsidePlugin inside(*library_of(plugin).suspect);
                check.run({plugin, options});
                return "";
            } catch (const Skipped& skipped) {
                return skipped.reason;
            }
        },
        options.timeout);
    json::object result{{"check", check.name}, {"outcome", "failed"}};
    if (ended.end != Isolated::End::returned) {
        result["message"] = to_utf8(ended.text);
    } else if (!ended.printed.empty()) {
        result["message"] = "it wrote " + quote(ended.printed) + " to stdout, which carries the lab's own report";
    } else if (!ended.text.empty()) {
        result["outcome"] = "skipped";
        result["message"] = to_utf8(ended.text);
    } else {
        result["outcome"] = "passed";
    }
    return result;
}

} // namespace

void check_schema(const crashlab_plugin& plugin, const char* schema) {
    const auto parsed = read_schema(plugin, schema);
    for (const auto& example : array_at(parsed.as_object(), "examples")) {
        const auto misfit = first_misfit(parsed, example);
        require(misfit.empty(), "the schema refuses its own example " + json::serialize(example) + ": " + misfit);
    }
}

void for_each_plan(const Subject& subject, const char* schema,
                   const std::function<json::object(const json::object& settings)>& plan,
                   const std::function<void(const json::object& settings, const json::object& plan)>& visit) {
    const auto parsed = read_schema(subject.plugin, schema);
    auto samples =
        subject.options.settings ? json::array(1, *subject.options.settings) : array_at(parsed.as_object(), "examples");
    const bool guessed = samples.empty();
    if (guessed) {
        samples.push_back(least_value(parsed, parsed));
    }
    for (const auto& sample : samples) {
        auto refusal = first_misfit(parsed, sample);
        json::object planned;
        try {
            planned = refusal.empty() ? plan(sample.as_object()) : planned;
        } catch (const Problem& problem) {
            if (problem.status == CRASHLAB_FAILED) {
                throw;
            }
            if (problem.status == CRASHLAB_UNSUPPORTED) {
                throw Skipped{std::string("it cannot run here: ") + problem.what()};
            }
            refusal = problem.what();
        }
        if (!refusal.empty() && guessed) {
            throw Skipped{"it needs settings; give --settings, or put examples in its schema"};
        }
        require(refusal.empty(), "it refuses the settings " + json::serialize(sample) + ": " + refusal);
        if (visit) {
            visit(sample.as_object(), planned);
        } else {
            require(plan(sample.as_object()) == planned, "it plans the same settings differently each time");
        }
    }
}

json::array check_library(const fs::path& path, const Options& options) {
    json::array results;
    // Each of these is needed for the rest to mean anything.
    for (const Check& check : {Check{"load", nullptr, [](const Subject& /*loaded*/) {}}, Check{"id", nullptr, check_id},
                               Check{"find", nullptr, check_find}, Check{"tables", nullptr, check_tables}}) {
        if (results.emplace_back(run_check(check, path, options)).at("outcome") != "passed") {
            return results;
        }
    }
    const auto survey = survey_library(path);
    require(!survey.contains("problem"), text_at(survey, "problem"));
    const auto kinds = texts_at(survey, "kinds");
    for (const auto& checks : {fixture_checks(), other_checks()}) {
        for (const auto& check : checks) {
            if (std::ranges::count(kinds, kind_of(check.interface)) > 0) {
                results.emplace_back(run_check(check, path, options));
            }
        }
    }
    return results;
}

} // namespace crashlab::conformance
