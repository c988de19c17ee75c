#include "transcript.hpp"

#include "checks.hpp"
#include "spec.hpp"

namespace crashlab::prove {
namespace {

constexpr std::size_t max_stored_json = 16384;
constexpr std::size_t max_stored_text = 4096;

void hide_member(json::object& holder, const char* key, const Secrets& secrets) {
    if (auto* value = holder.if_contains(key)) {
        *value = secrets.hide(*value);
    }
}

bool is_secret_capture(const json::object& capture) {
    return is_secret_name(text_at(capture, "name")) || is_secret_name(text_at(capture, "path"));
}

/// A header that an assertion names is always kept.
json::object stored_headers(const json::object& step, const json::object& headers) {
    std::vector<std::string> names{"content-type",           "location",
                                   "cache-control",          "www-authenticate",
                                   "x-content-type-options", "access-control-allow-origin"};
    for (const auto& assertion : array_at(step, "assert")) {
        names.push_back(text_at(assertion.as_object(), "name"));
    }
    json::object kept;
    for (const auto& name : names) {
        if (const auto* value = headers.if_contains(name)) {
            kept[name] = *value;
        }
    }
    return kept;
}

json::value stored_response(const json::object& step, const json::object& response, const Secrets& secrets) {
    if (response.empty()) {
        return nullptr;
    }
    json::object stored{{"status", response.at("status")},
                        {"headers", secrets.hide(stored_headers(step, object_at(response, "headers")))},
                        {"truncated", response.at("truncated")}};
    std::string text;
    if (const auto* body = response.if_contains("json")) {
        auto shown = secrets.hide(*body);
        text = canonical(shown);
        if (count_characters(text) <= max_stored_json) {
            stored["json"] = std::move(shown);
            return stored;
        }
    } else {
        text = secrets.hide_text(text_at(response, "text"));
    }
    // Cut only now, so that no secret is cut short of being known.
    std::string start;
    std::size_t count = 0;
    for_each_character(text,
                       [&](int /*code*/, std::string_view bytes) { start += ++count > max_stored_text ? "" : bytes; });
    stored["text"] = start;
    stored["truncated"] = flag_at(response, "truncated") || count > max_stored_text;
    return stored;
}

json::value as_json(std::optional<bool> result) {
    return result ? json::value(*result) : json::value();
}

json::object stored_step(const json::object& step, const Exchange& exchange, const Secrets& secrets) {
    json::object captures;
    for (const auto& item : array_at(step, "captures")) {
        const auto name = text_at(item.as_object(), "name");
        if (const auto* value = exchange.captures.if_contains(name)) {
            captures[name] = secrets.hide(*value, is_secret_capture(item.as_object()));
        }
    }
    const auto& request = exchange.request;
    return {{"error", exchange.error.empty() ? json::value() : json::string(secrets.hide_text(exchange.error))},
            {"request", json::object{{"method", request.method},
                                     {"path", secrets.hide_text(request.path)},
                                     {"headers", secrets.hide(request.headers)},
                                     {"body", secrets.hide(request.body)}}},
            {"response", stored_response(step, exchange.response, secrets)},
            {"captures", std::move(captures)}};
}

/// Gives how an assertion came out on the whole reply: true, false or null.
using Original = std::function<json::value(std::size_t step, std::size_t assertion)>;

/// The whole reply decides. Where the stored one would say otherwise, the result is marked as beyond a replay.
json::array judge_assertions(const json::object& step, std::size_t index, const json::object& response,
                             const json::object& captured, const Original& original) {
    json::array results;
    for (const auto& assertion : array_at(step, "assert")) {
        const auto on_stored = as_json(holds(fill_strings(assertion, captured).as_object(), response));
        json::object result{{"ok", assertion.at("kind") == "status" ? on_stored : original(index, results.size())},
                            {"desc", describe(assertion.as_object())}};
        if (result["ok"] != on_stored) {
            result["not_replayable"] = true;
        }
        results.push_back(std::move(result));
    }
    return results;
}

struct Judgement {
    std::string_view outcome;
    std::string detail;
};

/// A handler that breaks has refused nothing: it may have done the deed, or only miss something that a box lacks.
bool broke_unexpectedly(const json::object& plan, const json::object& response) {
    return integer_at(response, "status") >= 500 &&
           std::ranges::none_of(array_at(plan, "assert"), [&](const auto& each) {
               return each.at("kind") == "status" && each.at("op") != "ne" &&
                      holds(each.as_object(), response).value_or(false);
           });
}

/// Nothing if the run goes on.
std::optional<Judgement> judge_step(const json::object& plan, const json::object& step) {
    const auto phase = text_at(step, "phase");
    const auto place = phase + " step " + quote(text_at(step, "id")) + ": ";
    const auto& results = array_at(step, "assertions");
    const auto with = [&](const json::value& ok) {
        return std::ranges::find_if(results, [&](const auto& result) { return result.at("ok") == ok; });
    };
    if (const auto* failed = with(false); failed != results.end()) {
        const auto detail = place + text_at(failed->as_object(), "desc") + " did not hold (status " +
                            canonical(step.at("response").at("status")) + ")";
        if (phase == "attack" && broke_unexpectedly(plan, object_at(step, "response"))) {
            return Judgement{"error", detail + ", but a server error is no refusal"};
        }
        return Judgement{phase == "attack" ? "not_proven" : "invalid", detail};
    }
    if (const auto* open = with(nullptr); open != results.end()) {
        return Judgement{"error", place + "cannot tell whether " + text_at(open->as_object(), "desc") +
                                      ", as the body is over 1 MiB, compressed, or malformed JSON"};
    }
    if (!step.at("error").is_null() || step.at("response").is_null()) {
        return Judgement{"error", place + text_at(step, "error")};
    }
    return std::nullopt;
}

/// Adds all that follows from the stored requests and responses.
json::object complete(const json::object& spec, std::size_t number, const json::array& steps,
                      const std::string& failure, const Original& original) {
    const auto& planned = array_at(spec, "steps");
    json::object captured;
    json::array judged;
    std::optional<Judgement> stop;
    for (std::size_t index = 0; index < steps.size() && !stop; ++index) {
        const auto& plan = planned.at(index).as_object();
        auto step = steps[index].as_object();
        for (const auto* key : {"id", "phase", "actor"}) {
            step[key] = plan.at(key);
        }
        const auto response = object_at(step, "response");
        step["assertions"] =
            response.empty() ? json::array() : judge_assertions(plan, index, response, captured, original);
        for (const auto& capture : object_at(step, "captures")) {
            captured[capture.key()] = capture.value();
        }
        stop = judge_step(plan, step);
        judged.push_back(std::move(step));
    }
    if (!failure.empty() || (!stop && judged.size() < planned.size())) {
        stop =
            Judgement{"error", (stop ? stop->detail + "; " : "") + (failure.empty() ? "the run ended early" : failure)};
    }
    const auto [outcome, detail] = stop.value_or(Judgement{"proven", "every step held, the attack included"});
    json::object run{{"schema_version", format_version},
                     {"spec_id", spec.at("spec_id")},
                     {"spec_sha256", digest(spec)},
                     {"run", number},
                     {"outcome", outcome},
                     {"detail", detail},
                     {"steps", std::move(judged)}};
    if (!failure.empty()) {
        run["failure"] = failure;
    }
    const auto hash = digest(run);
    run["transcript_sha256"] = hash;
    return run;
}

} // namespace

void learn_spec(const json::object& spec, Secrets& secrets) {
    // An actor's name is no field's name, whatever it is.
    for (const auto& actor : object_at(spec, "actors")) {
        secrets.learn_from(actor.value());
    }
    secrets.learn_from(spec.at("steps"));
}

void learn_run(const json::object& spec, const std::vector<Exchange>& exchanges, Secrets& secrets) {
    for (std::size_t index = 0; index < exchanges.size(); ++index) {
        const auto& exchange = exchanges[index];
        secrets.learn_from(json::array{json::string(exchange.request.path), exchange.request.headers,
                                       exchange.request.body, exchange.response});
        for (const auto& capture : array_at(spec, "steps").at(index).at("captures").as_array()) {
            if (const auto* value = exchange.captures.if_contains(text_of(capture.at("name")))) {
                secrets.learn_from(*value, is_secret_capture(capture.as_object()));
            }
        }
    }
}

json::object stored_spec(const json::object& spec, const Secrets& secrets) {
    auto stored = spec;
    for (const auto* key : {"title", "claim", "lead_key", "target"}) {
        hide_member(stored, key, secrets);
    }
    for (auto& actor : stored["actors"].as_object()) {
        hide_member(actor.value().as_object(), "headers", secrets);
    }
    for (auto& step : stored["steps"].as_array()) {
        for (const auto* key : {"path", "headers", "body"}) {
            hide_member(step.as_object(), key, secrets);
        }
        for (auto& assertion : step.at("assert").as_array()) {
            if (assertion.at("kind") != "status") {
                hide_member(assertion.as_object(), "value", secrets);
            }
        }
    }
    return stored;
}

json::object transcribe(const json::object& spec, std::size_t number, const std::vector<Exchange>& exchanges,
                        const std::string& failure, const Secrets& secrets) {
    json::array steps;
    for (const auto& exchange : exchanges) {
        steps.push_back(stored_step(array_at(spec, "steps").at(steps.size()).as_object(), exchange, secrets));
    }
    return complete(spec, number, steps, failure,
                    [&](auto step, auto assertion) { return as_json(exchanges[step].results[assertion]); });
}

void check_transcript(const json::object& spec, std::size_t number, const json::object& run) {
    auto hashed = run;
    hashed.erase("transcript_sha256");
    if (digest(hashed) != text_at(run, "transcript_sha256")) {
        throw invalid("does not match its hash");
    }
    if (digest(spec) != text_at(run, "spec_sha256")) {
        throw invalid("was made with another spec than the stored one");
    }
    const auto& steps = array_at(run, "steps");
    const auto again = complete(spec, number, steps, text_at(run, "failure"), [&](auto step, auto assertion) {
        const auto& ok = steps[step].at("assertions").at(assertion).at("ok");
        return ok.is_null() ? ok : json::value(ok.as_bool());
    });
    if (again != run) {
        throw invalid("does not follow from its own steps");
    }
}

} // namespace crashlab::prove
