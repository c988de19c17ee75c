#include "answers.hpp"

#include <re2/re2.h>

namespace crashlab::init {
namespace {

constexpr std::size_t most_fields = 40;

json::value guess_value(const std::string& name) {
    static const RE2 number("(?i).*(amount|total|price|balance|quantity|count|cents|expires_?in)");
    static const RE2 yes("ok|success|paid|succeeded|approved|captured|active");
    static const RE2 no("(is|has|next)(_.*|[A-Z].*)?|.*(ed|[cC]ursor)");
    if (RE2::FullMatch(name, number)) {
        return 100;
    }
    if (RE2::FullMatch(name, yes) || RE2::FullMatch(name, no)) {
        return RE2::FullMatch(name, yes);
    }
    return name == "status" || name == "state" ? "succeeded" : name == "currency" ? "usd" : "sample";
}

/// `compared` is the text that the source compares the field with, if any.
void add_field(Answers& answers, const std::vector<std::string>& names, const std::string& compared) {
    static const RE2 wrapper("data|items|results|records");
    static const RE2 trouble("(?i)fail|err|cancel|declin|pending|reject|refunded");
    const auto& last = names.back();
    if (names.size() == 1 && RE2::FullMatch(last, wrapper)) {
        answers.list_key = last;
        return;
    }
    if (names[0] == "id" || names[0].starts_with("error") || answers.fields.size() >= most_fields) {
        return;
    }
    auto* table = &answers.fields;
    for (std::size_t index = 0; index + 1 < names.size(); ++index) {
        auto& inner = (*table)[names[index]];
        table = inner.is_object() ? &inner.get_object() : &inner.emplace_object();
    }
    table->emplace(last, guess_value(last));
    if (!compared.empty() && !RE2::PartialMatch(compared, trouble)) {
        (*table)[last] = compared;
    }
}

} // namespace

void Answers::learn(const std::string& source) {
    static const std::string comparison = R"((?:\s*[!=]==?\s*["'](\w+)["'])?)";
    static const RE2 subscripts(R"([\w)\]]((?:\[["'][a-z]\w*["']\]){1,4}))" + comparison, RE2::Latin1);
    // Most attributes are not a reply's, so only the usual names count.
    static const RE2 attribute(R"(\.(?:get\(["'])?(status|state|amount|total|price|balance|currency|success|email|)"
                               R"(access_token|data|items|results|records)\b(?:["']\))?)" +
                                   comparison + R"((\(?))",
                               RE2::Latin1);
    static const RE2 word(R"((\w+))");
    std::string found;
    std::string compared;
    for (re2::StringPiece rest(source); RE2::FindAndConsume(&rest, subscripts, &found, &compared);) {
        std::vector<std::string> names;
        std::string name;
        for (re2::StringPiece chain(found); RE2::FindAndConsume(&chain, word, &name);) {
            names.push_back(name);
        }
        add_field(*this, names, compared);
    }
    std::string call;
    for (re2::StringPiece rest(source); RE2::FindAndConsume(&rest, attribute, &found, &compared, &call);) {
        if (call.empty()) {
            add_field(*this, {found}, compared);
        }
    }
}

json::object Answers::record(json::object given) const {
    given.insert(fields.begin(), fields.end());
    return given;
}

json::value Answers::list(std::string_view host, json::value records) const {
    if (host == "api.stripe.com") {
        return json::object{{"object", "list"}, {"has_more", false}, {"data", std::move(records)}};
    }
    if (list_key.empty()) {
        return records;
    }
    json::object page;
    page[list_key] = std::move(records);
    for (const auto& field : fields) {
        if (field.value() == false) {
            page.insert(field);
        }
    }
    return page;
}

json::value Answers::read(std::string_view host, std::string_view path) const {
    if (!names_a_list(path)) {
        return fields;
    }
    return list(host, json::array(fills_lists ? 1 : 0, record({{"id", sample_id}})));
}

std::string_view last_segment(std::string_view path) {
    path.remove_suffix(path.ends_with('/') ? 1 : 0);
    return path.substr(path.rfind('/') + 1);
}

bool names_a_list(std::string_view path) {
    const auto name = last_segment(path);
    return name == "search" || (name.ends_with('s') && !name.ends_with("us") && !name.ends_with("ss"));
}

} // namespace crashlab::init
