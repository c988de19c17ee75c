#include "core/evidence/redactor.hpp"

#include <boost/url/decode_view.hpp>
#include <crashlab/redaction.hpp>
#include <crashlab/text.hpp>

namespace crashlab {
namespace {

/// Cuts `X-Api-Key`, `api_key` and `apiKey` alike.
std::vector<std::string> words_of(std::string_view name) {
    std::vector<std::string> words(1);
    bool after_lower = false;
    for (const char letter : name) {
        const char lower = ascii_lower(letter);
        const bool is_letter = lower >= 'a' && lower <= 'z';
        if (!is_letter || (lower != letter && after_lower)) {
            words.emplace_back();
        }
        if (is_letter) {
            words.back() += lower;
        }
        after_lower = is_letter && lower == letter;
    }
    return words;
}

bool has_word(std::string_view name, std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(words_of(name), [&](const std::string& word) {
        return std::ranges::any_of(endings, [&](std::string_view ending) { return word.ends_with(ending); });
    });
}

/// True even in a body, where names such as `key` and `token` are often plain data.
bool names_password(std::string_view name) {
    return has_word(name, {"password", "passwd", "secret"});
}

bool names_credential(std::string_view name) {
    return has_word(name,
                    {"authorization", "authentication", "auth", "token", "key", "cookie", "credential", "credentials",
                     "signature", "sig", "jwt", "pwd", "session", "password", "passwd", "secret"}) &&
           !has_word(name, {"idempotency", "idempotencykey", "idempotent"});
}

std::string percent_decoded(std::string_view text) {
    const auto encoded = boost::urls::make_pct_string_view(text);
    return encoded ? encoded->decode() : std::string(text);
}

std::vector<std::string_view> parameters_of(std::string_view target) {
    const auto mark = target.find('?');
    return mark == std::string_view::npos ? std::vector<std::string_view>() : split(target.substr(mark + 1), '&');
}

std::string_view name_of(std::string_view parameter) {
    return parameter.substr(0, parameter.find('='));
}

/// As in a webhook's or a bot's URL. A UUID is taken for an id.
bool looks_like_token(std::string_view segment) {
    constexpr std::size_t shortest_token = 24;
    const bool is_uuid = segment.size() == 36 && std::ranges::count(segment, '-') == 4;
    return segment.size() >= shortest_token && !is_uuid &&
           segment.find_first_of("0123456789") != std::string_view::npos;
}

} // namespace

void Redactor::remember(std::string_view credential) {
    if (credential.size() >= shortest_remembered && room_ > 0 && !known_.contains(credential) &&
        !contains(credential, redaction_mark)) {
        known_.emplace(credential);
        --room_;
    }
}

bool Redactor::is_declared(std::string_view point) const {
    return std::ranges::find(declared_, point) != declared_.end();
}

std::string Redactor::named_value(std::string_view name, std::string_view value) {
    if (!names_credential(name)) {
        return to_utf8(equals_ignoring_case(name, "referer") ? clean_target(value, "").stored : value);
    }
    // Without its scheme, as in "Bearer KEY".
    remember(value.substr(value.rfind(' ') + 1));
    return std::string(redaction_mark);
}

void Redactor::clean_path(std::string_view path, std::string_view point, Target& target) {
    auto segments = split(path, '/');
    const auto route = split(point, '/');
    for (std::size_t index = 1; index < segments.size(); ++index) {
        const auto pattern = index < route.size() ? route[index] : "";
        const auto open = std::min(pattern.find('{'), pattern.size());
        const auto parameter = pattern.substr(open, pattern.find('}', open) - open);
        if (!parameter.empty() && names_credential(parameter)) {
            target.fields.emplace_back(parameter.substr(1));
            remember(percent_decoded(segments[index].substr(std::min(open, segments[index].size()))));
            segments[index] = redaction_mark;
        } else if (looks_like_token(segments[index]) && !is_declared(point)) {
            remember(percent_decoded(std::exchange(segments[index], redaction_mark)));
        }
    }
    target.stored = join(segments, "/");
}

Redactor::Target Redactor::clean_target(std::string_view target, std::string_view point) {
    Target cleaned;
    clean_path(target.substr(0, target.find('?')), point, cleaned);
    char separator = '?';
    for (const auto parameter : parameters_of(target)) {
        const auto name = name_of(parameter);
        cleaned.stored += std::exchange(separator, '&');
        if (const auto field = percent_decoded(name); name.size() < parameter.size() && names_credential(field)) {
            remember(percent_decoded(parameter.substr(name.size() + 1)));
            cleaned.stored.append(name).append("=").append(redaction_mark);
            cleaned.fields.push_back(field.substr(0, field.find('[')));
        } else {
            cleaned.stored += parameter;
        }
    }
    return cleaned;
}

void Redactor::learn_target(std::string_view target, std::string_view point) {
    if (clean_target(target, point).stored != target || target.find('%') != std::string_view::npos) {
        must_read_events_ = true;
    }
}

void Redactor::learn_fields(const json::value& data) {
    if (const auto* object = data.if_object()) {
        for (const auto& member : *object) {
            if (member.value().is_string() && names_password(member.key())) {
                named_value(member.key(), text_of(member.value()));
                must_read_events_ = true;
            }
            must_read_events_ = must_read_events_ || member.key() == "env";
            learn_fields(member.value());
        }
    } else if (const auto* array = data.if_array()) {
        for (const auto& item : *array) {
            learn_fields(item);
        }
    }
}

std::string Redactor::hide_known(std::string_view bytes) const {
    std::string result(bytes);
    // Backwards, so that a credential goes before any other that it starts with.
    for (auto credential = known_.rbegin(); credential != known_.rend(); ++credential) {
        std::string cleaned;
        std::size_t done = 0;
        for (auto at = result.find(*credential); at != std::string::npos; at = result.find(*credential, done)) {
            cleaned.append(result, done, at - done).append(redaction_mark);
            done = at + credential->size();
        }
        if (done > 0) {
            result = std::move(cleaned.append(result, done));
        }
    }
    return result;
}

std::string Redactor::text(std::string_view bytes) const {
    return to_utf8(hide_known(bytes));
}

void Redactor::scrub_value(json::value& value, bool is_environment) {
    if (auto* object = value.if_object()) {
        for (auto& member : *object) {
            if (member.value().is_string() && (is_environment || names_password(member.key()))) {
                member.value() = text(named_value(member.key(), text_of(member.value())));
            } else {
                scrub_value(member.value(), member.key() == "env");
            }
        }
    } else if (auto* array = value.if_array()) {
        for (auto& item : *array) {
            scrub_value(item);
        }
    } else if (value.is_string() && !known_.empty()) {
        value = text(text_of(value));
    }
}

void Redactor::scrub_event(json::object& event, const std::vector<std::string>& credential_fields) {
    if (auto* data = event.if_contains("data"); data != nullptr && data->is_object()) {
        json::object cleaned;
        for (auto& field : data->get_object()) {
            // A bare value that is sent as a form becomes a name.
            cleaned[text(field.key())] = std::ranges::count(credential_fields, field.key()) > 0
                                             ? json::value(redaction_mark)
                                             : std::move(field.value());
        }
        *data = std::move(cleaned);
    }
    for (const std::string_view key : {"data", "headers", "target", "point", "destination"}) {
        if (auto* value = event.if_contains(key);
            value != nullptr && (key != "point" || !is_declared(text_of(*value)))) {
            scrub_value(*value);
        }
    }
    if (const auto decoded = percent_decoded(text_at(event, "target")); hide_known(decoded) != decoded) {
        event["target"] = text(decoded);
    }
}

void Redactor::scrub_events(Ledger& ledger) {
    std::vector<std::string> escaped;
    for (const auto& credential : known_) {
        const auto quoted = json::serialize(json::string(to_utf8(credential)));
        escaped.push_back(quoted.substr(1, quoted.size() - 2));
    }
    const auto evidence = ledger.evidence();
    // By the `seq` of the call, for its effects too.
    std::map<std::int64_t, std::vector<std::string>> credential_fields;
    const std::vector<std::string> none;
    for (std::size_t seq = 0; seq < ledger.event_count(); ++seq) {
        const auto line = view(evidence.event(evidence.context, seq));
        if (!must_read_events_ &&
            std::ranges::none_of(escaped, [&](const auto& text) { return contains(line, text); })) {
            continue;
        }
        const auto event = parse_object(line);
        const auto call = integer_at(event, "call", static_cast<std::int64_t>(seq));
        auto cleaned = event;
        if (event.contains("target")) {
            auto target = clean_target(text_at(event, "target"), text_at(event, "point"));
            cleaned["target"] = target.stored;
            if (!target.fields.empty()) {
                credential_fields[call] = std::move(target.fields);
            }
        }
        const auto fields = credential_fields.find(call);
        scrub_event(cleaned, fields != credential_fields.end() ? fields->second : none);
        for (const auto& member : cleaned) {
            if (member.value() != event.at(member.key())) {
                ledger.amend_event(seq, member.key(), member.value());
            }
        }
    }
}

void Redactor::scrub(Ledger& ledger) {
    room_ = most_remembered;
    auto scenario = ledger.fact("scenario");
    if (auto* document = scenario.if_contains("document")) {
        for (auto& section : document->as_object()) {
            // These two are needed as written, to judge the trial again.
            if (section.key() != "assertions" && section.key() != "faults") {
                scrub_value(section.value());
            }
        }
        ledger.set_fact("scenario", scenario);
    }
    room_ = 0;
    if (must_read_events_ || !known_.empty()) {
        scrub_events(ledger);
    }
    if (known_.empty()) {
        return;
    }
    if (json::value states = ledger.fact("fixtures"); !states.get_object().empty()) {
        scrub_value(states);
        ledger.set_fact("fixtures", states.get_object());
    }
    auto judgement = ledger.fact("judgement");
    for (auto& assertion : judgement["assertions"].as_array()) {
        scrub_value(assertion.at("detail"));
        if (auto* observed = assertion.as_object().if_contains("observed")) {
            scrub_value(*observed);
        }
    }
    if (auto* reason = judgement.if_contains("reason")) {
        scrub_value(reason->at("message"));
    }
    ledger.set_fact("judgement", judgement);

    json::array redacted;
    for (const auto& [name, content] : ledger.blobs()) {
        if (auto cleaned = hide_known(content); cleaned != content) {
            ledger.set_blob(name, std::move(cleaned));
            redacted.emplace_back(name);
        }
    }
    if (!redacted.empty()) {
        ledger.set_fact("redacted", {{"blobs", std::move(redacted)}});
    }
}

} // namespace crashlab
