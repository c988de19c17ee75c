#include "spec.hpp"

#include <map>
#include <set>

#include "embedded/spec_schema.hpp"
#include "matching.hpp"
#include "secrets.hpp"

namespace crashlab::prove {
namespace {

constexpr std::size_t max_spec_bytes = std::size_t{1} << 20U;
constexpr std::size_t max_body_characters = 4096;
constexpr std::size_t most_actors = 6;
constexpr const char* placeholder = R"(\{\{([^{}]*)\}\})";

void refuse_harmful_text(std::string_view text) {
    const auto found = first_match(text, R"((?i)((?:drop|truncate|alter)\s+(?:table|database|schema)|delete\s+from)"
                                         R"(|union\s+select|\brm\s+-|shutdown|;--|\$\(|`|\.\.[/\\]|<script|exec\()"
                                         R"(|curl |wget ))");
    if (!found.empty()) {
        throw invalid("holds " + quote(found) + ", which is refused: a spec shows access, and injects nothing");
    }
}

void refuse_secret_name(const std::string& name, const std::string& pointer) {
    if (is_secret_name(name)) {
        throw invalid(quote(name) + " is a secret's name, which no assertion may use", pointer);
    }
}

std::string header_name(std::string name, const std::string& pointer) {
    std::ranges::transform(name, name.begin(), ascii_lower);
    if (!matches(name, "^[a-z][a-z0-9-]{0,39}$")) {
        throw invalid(quote(name) + " is not a header's name: a letter, then up to 39 letters, digits and -", pointer);
    }
    return name;
}

void check_json_path(const std::string& path) {
    if (!matches(path, R"(^[\w$-]+(\.[\w$-]+)*$)")) {
        throw invalid(quote(path) + R"( is not a path like "items.0.id")", "/path");
    }
}

void check_request_path(const std::string& path) {
    if (!path.starts_with('/') || path.starts_with("//")) {
        throw invalid("must start with exactly one /");
    }
    if (path.find("..") != std::string::npos) {
        throw invalid("must not hold ..");
    }
    if (const auto odd = first_match(path, R"(([^\w.~!$&'()*+,;=:@%/?#{}-]+))"); !odd.empty()) {
        throw invalid("must not hold " + quote(odd) + "; percent-encode it");
    }
}

bool asserts_success(const json::object& check) {
    bool success = check.at("kind") == "status" && check.at("op") != "ne";
    if (success) {
        for_each_scalar(check.at("value"), [&](const auto& code) { success = success && code.as_int64() / 100 == 2; });
    }
    return success;
}

bool asserts_exposure(const json::object& check) {
    return asserts_success(check) || (check.at("kind") == "text" && check.at("op") == "contains") ||
           (check.at("kind") == "json" && check.at("op") != "ne" && check.at("op") != "absent");
}

bool any_asserts(const json::array& steps, const char* phase, bool (*fits)(const json::object&)) {
    return std::ranges::any_of(steps, [&](const json::value& step) {
        return step.at("phase") == phase && std::ranges::any_of(step.at("assert").as_array(), [&](const auto& check) {
                   return fits(check.as_object());
               });
    });
}

void check_shape(const json::array& steps) {
    std::set<std::string_view> phases;
    for (std::size_t index = 0; index < steps.size(); ++index) {
        const auto phase = text_of(steps[index].at("phase"));
        if (phase == "setup" && phases.contains("control")) {
            throw invalid("setup steps must come first", "/steps" + pointer_to(index) + "/phase");
        }
        if (phase == "attack" && !phases.contains("control")) {
            throw invalid("a control step must come before the first attack", "/steps" + pointer_to(index) + "/phase");
        }
        phases.insert(phase);
    }
    if (!any_asserts(steps, "control", asserts_success)) {
        throw invalid("some control step must assert a 2xx status, with eq or in, to show that the app works",
                      "/steps");
    }
    if (!any_asserts(steps, "attack", asserts_exposure)) {
        throw invalid("some attack step must assert exposure: a 2xx status, json eq, contains or exists, or text "
                      "contains",
                      "/steps");
    }
}

/// Applies the rules that the schema cannot, to a spec that fits it.
class Normaliser {
  public:
    explicit Normaliser(json::object& spec) : spec_(spec) {}

    /// Gives the warnings.
    std::vector<std::string> run() {
        keep_only(spec_, {"schema_version", "spec_id", "title", "claim", "lead_key", "target", "requirement_ids",
                          "actors", "steps", "expect"});
        spec_.emplace("lead_key", nullptr);
        enter("/target", [&] { keep_only(spec_["target"].as_object(), {"entry_point", "file", "line"}); });
        enter("/expect", [&] { keep_only(spec_["expect"].as_object(), {"outcome"}); });
        const auto ids = texts_at(spec_, "requirement_ids");
        spec_["requirement_ids"] = to_array(std::set(ids.begin(), ids.end()));
        if (object_at(spec_, "actors").size() > most_actors) {
            throw invalid("must have at most 6 entries", "/actors");
        }
        for_each_item(spec_, "steps", &Normaliser::step);
        // An actor's header waits for its values, so any step may capture them.
        for (auto& actor : spec_["actors"].as_object()) {
            enter("/actors" + pointer_to(actor.key()), [&] {
                keep_only(actor.value().as_object(), {"headers"});
                headers(actor.value().as_object());
            });
        }
        check_shape(array_at(spec_, "steps"));
        return std::move(warnings_);
    }

  private:
    template <typename Work>
    void enter(const std::string& pointer, Work work) {
        const auto outer = std::exchange(place_, place_ + pointer);
        within(pointer, work);
        place_ = outer;
    }

    void for_each_item(json::object& holder, const char* key, void (Normaliser::*visit)(json::object&)) {
        auto& items = holder.emplace(key, json::array()).first->value().as_array();
        for (std::size_t index = 0; index < items.size(); ++index) {
            enter(pointer_to(key) + pointer_to(index), [&] { (this->*visit)(items[index].as_object()); });
        }
    }

    void keep_only(json::object& object, const std::set<std::string_view>& known) {
        json::object kept;
        for (auto& member : object) {
            if (known.contains(member.key())) {
                kept[member.key()] = std::move(member.value());
            } else {
                warnings_.push_back(printable(place_ + pointer_to(member.key())) + ": is not used, and was dropped");
            }
        }
        object = std::move(kept);
    }

    /// For all that is sent or compared.
    void text(std::string_view text) const {
        refuse_harmful_text(text);
        for (const auto& match : all_matches(text, placeholder)) {
            if (!captured_.contains(std::string(match[1]))) {
                throw invalid(quote(match[0]) + " is not captured by an earlier step");
            }
        }
    }

    void headers(json::object& holder) {
        json::object lowered;
        for (const auto& header : object_at(holder, "headers")) {
            enter("/headers" + pointer_to(header.key()), [&] {
                const auto name = header_name(header.key(), "");
                if (matches(name, "^(host|connection|content-length|transfer-encoding|expect|upgrade|te|trailer"
                                  "|keep-alive)$|^(proxy-|sec-|x-forwarded-|x-real-ip)")) {
                    throw invalid("a spec may not set this header");
                }
                if (matches(text_of(header.value()), "[[:cntrl:]]")) {
                    throw invalid("must not hold a control character");
                }
                text(text_of(header.value()));
                if (!lowered.emplace(name, header.value()).second) {
                    throw invalid("is set twice");
                }
            });
        }
        holder["headers"] = std::move(lowered);
    }

    void body(const json::value& body, std::string_view method) const {
        if (method == "GET" || method == "HEAD") {
            throw invalid("cannot be sent with " + std::string(method));
        }
        const auto written = canonical(body);
        if (count_characters(written) > max_body_characters) {
            throw invalid("must have at most 4096 characters as compact JSON");
        }
        refuse_harmful_text(replace_all(written, R"(\\["nrt])", " "));
        for_each_scalar(body, [&](const json::value& scalar) { text(plain_text(scalar)); });
    }

    void step(json::object& step) {
        keep_only(step, {"id", "actor", "phase", "method", "path", "headers", "body", "captures", "assert"});
        if (!step_ids_.insert(text_at(step, "id")).second) {
            throw invalid("another step has this id", "/id");
        }
        if (!object_at(spec_, "actors").contains(text_at(step, "actor"))) {
            throw invalid(quote(text_at(step, "actor")) + " is not one of the actors", "/actor");
        }
        enter("/path", [&] {
            check_request_path(text_at(step, "path"));
            text(text_at(step, "path"));
        });
        headers(step);
        if (step.contains("body")) {
            enter("/body", [&] { body(step["body"], text_at(step, "method")); });
        }
        if (array_at(step, "assert").empty() && step["phase"] != "setup") {
            throw invalid("may be empty only in a setup step", "/assert");
        }
        for_each_item(step, "assert", &Normaliser::assertion);
        if (step["phase"] == "attack") {
            warn_of_skipped_headers(text_at(step, "actor"));
        }
        for_each_item(step, "captures", &Normaliser::capture);
    }

    /// An attack that is turned away for want of a login says nothing about a flaw behind the login.
    void warn_of_skipped_headers(const std::string& actor) {
        for (const auto& header : object_at(object_at(object_at(spec_, "actors"), actor), "headers")) {
            for (const auto& match : all_matches(text_of(header.value()), placeholder)) {
                if (!captured_.contains(std::string(match[1]))) {
                    warnings_.push_back(place_ + ": is sent without the actor's header " + quote(header.key()) +
                                        ", as " + quote(match[0]) + " is not captured yet");
                }
            }
        }
    }

    void assertion(json::object& check) {
        const auto kind = text_at(check, "kind");
        const bool compares = kind == "text" || (check["op"] != "exists" && check["op"] != "absent");
        const auto* subject = kind == "json" ? "path" : kind == "header" ? "name" : "kind";
        keep_only(check, {"kind", "op", subject, compares ? "value" : "op"});
        if (kind == "json") {
            check_json_path(text_at(check, "path"));
        } else if (kind == "header") {
            check["name"] = header_name(text_at(check, "name"), "/name");
        }
        refuse_secret_name(text_at(check, subject), pointer_to(subject));
        if (const auto* value = check.if_contains("value"); value != nullptr && value->is_string()) {
            enter("/value", [&] { text(text_of(*value)); });
            for (const auto& match : all_matches(text_of(*value), placeholder)) {
                refuse_secret_name(captured_.at(std::string(match[1])), "/value");
            }
        }
    }

    void capture(json::object& capture) {
        keep_only(capture, {"name", "from", "path"});
        if (capture.contains("path") == (capture["from"] == "status")) {
            throw capture.contains("path") ? invalid("a status has no path", "/path")
                                           : invalid(R"(needs the key "path")");
        }
        if (capture["from"] == "json") {
            check_json_path(text_at(capture, "path"));
        } else if (capture["from"] == "header") {
            capture["path"] = header_name(text_at(capture, "path"), "/path");
        }
        const auto name = text_at(capture, "name");
        captured_[name] = is_secret_name(name) ? name : text_at(capture, "path");
    }

    json::object& spec_;
    std::string place_;
    std::set<std::string> step_ids_;
    /// For each capture so far, whichever of its name and its path may mark it as a secret.
    std::map<std::string, std::string> captured_;
    std::vector<std::string> warnings_;
};

} // namespace

json::object read_spec(const fs::path& file, std::vector<std::string>& warnings) {
    return about_file(file, [&] {
        auto spec = read_document(file, max_spec_bytes);
        for (const auto* key : {"title", "claim"}) {
            if (auto* prose = spec.if_contains(key); prose != nullptr && prose->is_string()) {
                *prose = replace_all(replace_all(text_at(spec, key), "[[:cntrl:]]+", " "), "^ +| +$", "");
            }
        }
        require_schema(embedded::spec_schema, spec);
        if (text_at(spec, "spec_id") != file.stem()) {
            throw invalid("must be the file's name less its suffix, " + quote(file.stem().native()), "/spec_id");
        }
        for (const auto& warning : Normaliser(spec).run()) {
            warnings.push_back(printable(file.native()) + ": " + warning);
        }
        return spec;
    });
}

std::optional<std::string> fill(std::string_view text, const json::object& captured) {
    std::string filled;
    const auto* done = text.begin();
    for (const auto& match : all_matches(text, placeholder)) {
        const auto* value = captured.if_contains(match[1]);
        if (value == nullptr) {
            return std::nullopt;
        }
        filled.append(done, match[0].begin()).append(plain_text(*value));
        done = match[0].end();
    }
    return filled.append(done, text.end());
}

json::value fill_strings(json::value value, const json::object& captured) {
    for_each_scalar(value, [&](json::value& scalar) {
        if (scalar.is_string()) {
            scalar = fill(text_of(scalar), captured).value_or(plain_text(scalar));
        }
    });
    return value;
}

} // namespace crashlab::prove
