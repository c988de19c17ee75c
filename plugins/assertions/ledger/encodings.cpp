#include "encodings.hpp"

#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <crashlab/json_text.hpp>

namespace crashlab {
namespace {

using Forms = std::map<std::string, std::string_view>;
using boost::algorithm::replace_all_copy;

void add_json_forms(const std::string& secret, Forms& forms) {
    const json::value text(json::string_view{secret});
    for (const auto& quoted : {json::serialize(text), sorted_json(text)}) {
        const auto escaped = quoted.substr(1, quoted.size() - 2);
        forms.emplace(escaped, "JSON");
        forms.emplace(replace_all_copy(escaped, "/", "\\/"), "JSON");
    }
}

void add_percent_forms(const std::string& secret, Forms& forms) {
    // What is left alone by RFC 3986, Python's quote, encodeURIComponent and URLSearchParams.
    for (const std::string_view spared : {"-._~", "-._~/", "-._~!*'()", "-._*"}) {
        std::string upper;
        std::string lower;
        for (const char letter : secret) {
            const std::string one(1, letter);
            const bool plain = (letter >= '0' && letter <= '9') ||
                               (ascii_lower(letter) >= 'a' && ascii_lower(letter) <= 'z') ||
                               spared.find(letter) != std::string_view::npos;
            upper += plain ? one : "%" + boost::algorithm::hex(one);
            lower += plain ? one : "%" + boost::algorithm::hex_lower(one);
        }
        for (const auto& form : {upper, lower}) {
            forms.emplace(form, "percent encoding");
            forms.emplace(replace_all_copy(form, "%20", "+"), "percent encoding");
        }
    }
}

/// `offset` is the place of the secret's first byte in its group of three.
void add_base64_forms(const std::string& secret, std::size_t offset, Forms& forms) {
    namespace iterators = boost::archive::iterators;
    using Base64 = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
    const auto bytes = std::string(offset, '\0') + secret;
    const std::string encoded(Base64(bytes.data()), Base64(bytes.data() + bytes.size()));
    // The letters at each end also depend on the secret's neighbours.
    const auto first = (offset * 8 + 5) / 6;
    const auto core = encoded.substr(first, bytes.size() * 8 / 6 - first);
    forms.emplace(core, "base64");
    forms.emplace(replace_all_copy(replace_all_copy(core, "+", "-"), "/", "_"), "base64");
    forms.emplace(replace_all_copy(replace_all_copy(core, "+", "%2B"), "/", "%2F"), "base64");

    // Tools break lines at these widths, always between groups of four letters.
    for (const std::size_t width : {64U, 76U}) {
        for (auto first_break = 4 - first; first_break < std::min(width + 1, core.size()); first_break += 4) {
            auto wrapped = core;
            for (auto at = first_break; at < wrapped.size(); at += width + 1) {
                wrapped.insert(at, "\n");
            }
            forms.emplace(wrapped, "base64");
            forms.emplace(replace_all_copy(wrapped, "\n", "\\n"), "base64");
        }
    }
}

} // namespace

Forms encodings_of(std::string_view secret) {
    const std::string plain(secret);
    Forms forms{{plain, ""}, {boost::algorithm::hex(plain), "hex"}, {boost::algorithm::hex_lower(plain), "hex"}};
    add_json_forms(plain, forms);
    add_percent_forms(plain, forms);
    for (const std::size_t offset : {0U, 1U, 2U}) {
        add_base64_forms(plain, offset, forms);
    }
    return forms;
}

} // namespace crashlab
