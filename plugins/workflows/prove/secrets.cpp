#include "secrets.hpp"

#include <crashlab/forms.hpp>
#include <crashlab/redaction.hpp>

#include "canonical.hpp"
#include "matching.hpp"

namespace crashlab::prove {
namespace {

const std::string secret_words =
    "pass|secret|token|api[_-]?key|authorization|cookie|session|bearer|jwt|credential|private";

/// Hiding too much costs no verdict, so this goes further than the format does.
bool holds_secret(std::string_view name) {
    return is_secret_name(name) || matches(name, "(?i)(^|[^a-z])(auth|pwd|pw|sid|otp|pin|csrf|key)$") ||
           matches(name, "[a-z](Auth|Pwd|Sid|Otp|Pin|Csrf|Key)$");
}

/// The secrets that text gives away by its own form.
std::vector<std::string_view> named_in(std::string_view text) {
    static const std::string name = "(?:" + secret_words + R"()[\w.-]*)";
    static const std::string forms =
        "(?i)" + name + R"re(\\?["']?\s*[:=]\s*\\?(?:"((?:[^"\\\n]|\\[^"])+)|'([^'\n]+)))re" + // "token": "x"
        "|" + name + R"re("?[:=]\s?(?:(?:bearer|basic) )?([^\s"'&;,<>{}\[\]\\]+))re" +         // ?token=x
        "|" + name + R"re(["']\s+(?:\w+="[^"<>]*"\s+)*(?:value|content)=["']([^"'<>]+))re" +   // a form's field
        R"re(|://[^\s/:@]*:([^\s/@]+)@|-----BEGIN [A-Z ]*PRIVATE KEY-----([^-]+))re";
    std::vector<std::string_view> found;
    for (const auto& match : all_matches(text, forms)) {
        std::copy_if(match.begin() + 1, match.end(), std::back_inserter(found),
                     [](std::string_view group) { return !group.empty(); });
    }
    return found;
}

/// Such as `Bearer {{token}}` in a spec, which only says where a secret will go.
bool is_only_placeholders(std::string_view text) {
    return matches(text, R"(^(?:(?:Bearer |Basic |Token |[\w.-]+=)?\{\{\w+\}\}(?:; ?)?)+$)");
}

} // namespace

bool is_secret_name(std::string_view name) {
    static const std::string pattern = "(?i)" + secret_words;
    return matches(name, pattern);
}

void Secrets::learn(std::string_view secret) {
    if (secret.size() >= shortest_learnt && !contains(secret, "{{") && secret != "true" && secret != "false") {
        known_.emplace(secret);
    }
}

void Secrets::learn_credential(std::string_view name, std::string_view value) {
    learn(value);
    learn(first_match(value, R"((?i)^(?:bearer|basic|token) +(\S+)$)"));
    if (matches(name, "(?i)cookie")) {
        for (const auto& pair : all_matches(value, R"(([^\s;=]+)=([^;]*))")) {
            if (!matches(pair[1], "(?i)^(path|domain|expires|max-age|samesite)$")) {
                // The app sees it decoded and, if Express signed it, as `s:ID.SIGNATURE`.
                std::string malformed;
                const auto decoded = decode_percents(pair[2], false, malformed);
                learn(pair[2]);
                learn(decoded);
                learn(first_match(decoded, R"(^s:(.+)\.[^.]+$)"));
            }
        }
    }
}

void Secrets::learn_from(const json::value& value, bool secret) {
    if (const auto* object = value.if_object()) {
        for (const auto& member : *object) {
            const bool is_secret = secret || holds_secret(member.key());
            if (is_secret && member.value().is_string()) {
                learn_credential(member.key(), text_of(member.value()));
            } else {
                learn_from(member.value(), is_secret);
            }
        }
    } else if (const auto* array = value.if_array()) {
        for (const auto& item : *array) {
            learn_from(item, secret);
        }
    } else if (secret && (value.is_string() || value.is_number())) {
        learn(plain_text(value));
    } else if (value.is_string()) {
        // Prose such as "token: invalid" has this form too, and its words are not worth hiding everywhere.
        for (const auto found : named_in(text_of(value))) {
            learn(matches(found, R"(^[A-Za-z]{0,11}\.?$)") ? "" : found);
        }
    }
}

std::size_t Secrets::known_length_at(std::string_view rest) const {
    // The longest one that starts the text is the last that does not sort after it, or a prefix of that.
    while (rest.size() >= shortest_learnt) {
        const auto after = known_.upper_bound(rest);
        if (after == known_.begin()) {
            break;
        }
        const auto& nearest = *std::prev(after);
        if (rest.starts_with(nearest)) {
            return nearest.size();
        }
        rest = {rest.begin(), std::ranges::mismatch(rest, nearest).in1};
    }
    return 0;
}

std::string Secrets::hide_text(std::string_view bytes) const {
    auto spans = named_in(bytes);
    for (const auto& match : all_matches(bytes, R"(\{\{[a-z]\w{0,39}\}\}|(eyJ[\w-]+\.[\w-]+\.[\w-]*|\w{32,}))")) {
        if (!match[1].empty()) {
            spans.push_back(match[1]);
        }
    }
    // For each place, where the longest secret that starts there ends.
    std::vector<std::size_t> ends(bytes.size());
    for (const auto span : spans) {
        auto& end = ends[span.begin() - bytes.begin()];
        end = std::max<std::size_t>(end, span.end() - bytes.begin());
    }
    std::string shown;
    std::size_t hidden_until = 0;
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        const auto end = std::max(ends[at], at + known_length_at(bytes.substr(at)));
        if (at >= hidden_until) {
            shown += end > at ? redaction_mark : bytes.substr(at, 1);
        }
        hidden_until = std::max(hidden_until, end);
    }
    return to_utf8(shown);
}

json::value Secrets::hide(const json::value& value, bool secret) const {
    if (const auto* object = value.if_object()) {
        json::object shown;
        for (const auto& member : *object) {
            auto key = hide_text(member.key());
            if (shown.contains(key)) {
                key += " " + std::to_string(shown.size());
            }
            shown[key] = hide(member.value(), secret || holds_secret(member.key()));
        }
        return shown;
    }
    if (const auto* array = value.if_array()) {
        json::array shown;
        for (const auto& item : *array) {
            shown.push_back(hide(item, secret));
        }
        return shown;
    }
    const auto text = plain_text(value);
    if (secret ? !is_only_placeholders(text) : value.is_number() && known_.contains(text)) {
        return json::string(redaction_mark);
    }
    return value.is_string() && !secret ? json::string(hide_text(text)) : value;
}

} // namespace crashlab::prove
