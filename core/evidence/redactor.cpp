#include "core/evidence/redactor.hpp"

#include <boost/url/decode_view.hpp>
#include <crashlab/text.hpp>

namespace crashlab {
namespace {

constexpr std::string_view placeholder = "[redacted]";
/// A shorter value would be found by chance in ordinary text.
constexpr std::size_t shortest_remembered = 8;
constexpr std::size_t most_remembered = 64;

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

} // namespace

void Redactor::remember(std::string_view credential) {
    if (credential.size() >= shortest_remembered && known_.size() < most_remembered && !known_.contains(credential) &&
        credential != placeholder) {
        known_.emplace(credential);
    }
}

std::string Redactor::named_value(std::string_view name, std::string_view value) {
    if (!names_credential(name)) {
        return equals_ignoring_case(name, "referer") ? target(value) : text(value);
    }
    // Without its scheme, as in "Bearer KEY".
    remember(value.substr(value.rfind(' ') + 1));
    return std::string(placeholder);
}

std::string Redactor::target(std::string_view target) {
    std::string stored(target.substr(0, target.find('?')));
    char separator = '?';
    for (const auto parameter : parameters_of(target)) {
        const auto name = name_of(parameter);
        stored += std::exchange(separator, '&');
        if (name.size() < parameter.size() && names_credential(percent_decoded(name))) {
            remember(percent_decoded(parameter.substr(name.size() + 1)));
            stored.append(name).append("=").append(placeholder);
        } else {
            stored += parameter;
        }
    }
    return text(stored);
}

std::string Redactor::hide_known(std::string_view bytes) const {
    std::string result(bytes);
    // Backwards, so that a credential goes before any other that it starts with.
    for (auto credential = known_.rbegin(); credential != known_.rend(); ++credential) {
        std::string cleaned;
        std::size_t done = 0;
        for (auto at = result.find(*credential); at != std::string::npos; at = result.find(*credential, done)) {
            cleaned.append(result, done, at - done).append(placeholder);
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

void Redactor::fields(json::value& data, std::string_view sent_target) {
    if (auto* object = data.if_object()) {
        for (const auto parameter : parameters_of(sent_target)) {
            const auto name = percent_decoded(name_of(parameter));
            if (auto* value = object->if_contains(name.substr(0, name.find('[')));
                value != nullptr && names_credential(name)) {
                *value = placeholder;
            }
        }
    }
    scrub_value(data);
}

void Redactor::scrub_value(json::value& value, bool is_environment) {
    if (auto* object = value.if_object()) {
        for (auto& member : *object) {
            if (member.value().is_string() && (is_environment || names_password(member.key()))) {
                member.value() = named_value(member.key(), text_of(member.value()));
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

void Redactor::scrub(Ledger& ledger) {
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
