#include "core/loader/calls.hpp"

#include "core/base/schema_part.hpp"
#include "core/loader/library.hpp"
#include "embedded/answers_schema.hpp"

namespace crashlab {
namespace {

/// The code that the SDK gives to an exception that is not a Problem.
constexpr std::string_view stray_exception = "harness_internal_error";

const json::value& shapes() {
    static const auto all = parse_json(embedded::answers_schema);
    return all;
}

Problem read_problem(const crashlab_plugin& plugin, crashlab_status status, std::string_view text) {
    if (status != CRASHLAB_INVALID && status != CRASHLAB_UNSUPPORTED && status != CRASHLAB_FAILED) {
        return misbehaved(plugin, "gave the unknown status " + std::to_string(status));
    }
    const auto document = read_answer("problem", plugin, text).as_object();
    const auto code = text_at(document, "code");
    auto message = text_at(document, "message");
    // A failure that a bundled plugin means to report is the product's own, and reads better without the file.
    if (const auto& library = library_of(plugin);
        status == CRASHLAB_FAILED && (code == stray_exception || !library.is_bundled())) {
        message = to_utf8("the plugin " + library.path.string() + " failed: ") + message;
    }
    Problem problem(status, code, message);
    problem.pointer = text_at(document, "pointer");
    problem.details = object_at(document, "details");
    return problem;
}

/// As everywhere in the ABI's documents, null counts as absent.
void drop_nulls(json::object& answer, const json::object& shape) {
    for (const auto& member : object_at(shape, "properties")) {
        if (const auto* value = answer.if_contains(member.key()); value != nullptr && value->is_null()) {
            answer.erase(member.key());
        }
    }
}

} // namespace

Problem misbehaved(const crashlab_plugin& plugin, const std::string& what_it_did) {
    return failure("plugin_not_usable", to_utf8("the plugin " + library_of(plugin).path.string() + " " + what_it_did));
}

std::string describe_exception() {
    try {
        throw;
    } catch (const std::exception& error) {
        return error.what();
    } catch (...) {
        return "an unknown exception was thrown";
    }
}

void tell_plugin(const crashlab_plugin& plugin, const std::function<void()>& call) {
    const InsidePlugin inside(*library_of(plugin).suspect);
    try {
        call();
    } catch (...) {
        throw misbehaved(plugin, "let an exception cross the ABI: " + describe_exception());
    }
}

const void* find_table(const crashlab_plugin& plugin, const char* interface) {
    const void* table = nullptr;
    tell_plugin(plugin, [&] { table = plugin.find(interface); });
    return table;
}

std::string call_plugin(const crashlab_plugin& plugin, const std::function<crashlab_status(crashlab_sink)>& call) {
    std::string result;
    const crashlab_sink sink{
        &result, [](void* context, crashlab_bytes given) { *static_cast<std::string*>(context) = view(given); }};
    crashlab_status status = CRASHLAB_OK;
    tell_plugin(plugin, [&] { status = call(sink); });
    if (status != CRASHLAB_OK) {
        throw read_problem(plugin, status, result);
    }
    return result;
}

json::value read_schema(const crashlab_plugin& plugin, const char* schema) {
    auto parsed = read_answer("schema", plugin, schema);
    if (!parsed.is_object()) {
        throw misbehaved(plugin, "gave a schema that is not an object");
    }
    return parsed;
}

json::value read_answer(std::string_view shape, const crashlab_plugin& plugin, std::string_view text) {
    const auto& schema = shapes().at("$defs").at(shape);
    const auto wrong = [&](const std::string& cause) {
        return misbehaved(plugin, "gave a wrong " + std::string(shape) + ": " + cause);
    };
    json::value answer;
    try {
        answer = parse_json(text);
    } catch (const std::exception&) {
        throw wrong(text.empty() ? "nothing was written" : quote(text) + " is not JSON");
    }
    if (auto* members = answer.if_object()) {
        drop_nulls(*members, schema.as_object());
    }
    if (const auto issues = find_issues_under(shapes(), schema, answer); !issues.empty()) {
        throw wrong((issues[0].pointer.empty() ? "it" : issues[0].pointer) + " " + issues[0].message);
    }
    return answer;
}

} // namespace crashlab
