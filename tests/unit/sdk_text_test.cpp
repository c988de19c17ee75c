#include "tests/unit/catch.hpp"
#include "tests/unit/random.hpp"

#include <crashlab/json_text.hpp>
#include <crashlab/search.hpp>
#include <crashlab/text.hpp>

namespace crashlab {
namespace {

json::value random_document(test::Random& random, int depth) {
    switch (random.below(depth > 0 ? 7 : 5)) {
    case 0:
        return nullptr;
    case 1:
        return random.below(2) == 0;
    case 2:
        return static_cast<std::int64_t>(random.below(2000)) - 1000;
    case 3:
        return static_cast<double>(random.below(2000)) + 0.25;
    case 4:
        return json::string(to_utf8(random.bytes(8)));
    case 5: {
        json::array array;
        std::generate_n(std::back_inserter(array), random.below(4), [&] { return random_document(random, depth - 1); });
        return array;
    }
    default:
        json::object object;
        for (auto count = random.below(4); count > 0; --count) {
            const auto key = to_utf8(random.bytes(3));
            object[key] = random_document(random, depth - 1);
        }
        return object;
    }
}

TEST_CASE("to_utf8 gives text that a JSON parser accepts, and leaves such text alone") {
    test::Random random;
    for (int round = 0; round < 2000; ++round) {
        const auto text = to_utf8(random.bytes(12));
        REQUIRE(text_of(parse_json(json::serialize(json::string(text)))) == text);
        REQUIRE(to_utf8(text) == text);
    }
    CHECK(to_utf8("\u00e9\xff") == "\u00e9\\xff");
    CHECK(to_utf8("\xc0\x80") == "\\xc0\\x80");
    CHECK(to_utf8("\xed\xa0\x80") == "\\xed\\xa0\\x80");
    CHECK(to_utf8("\xe2\x82") == "\\xe2\\x82");
}

TEST_CASE("printable leaves nothing that a terminal acts on") {
    test::Random random;
    for (int round = 0; round < 2000; ++round) {
        for_each_character(printable(random.bytes(12)), [](int code, std::string_view /*bytes*/) {
            REQUIRE((code >= 0x20 && (code < 0x7f || code > 0x9f) && code != 0x2028));
        });
    }
    CHECK(printable("\x1b[2J\n\u009b\u00e9") == "\\x1b[2J\\n\\u009b\u00e9");
}

TEST_CASE("quote marks a cut, even inside a character") {
    CHECK(quote("abc", 3) == "\"abc\"");
    CHECK(quote("ab\u00e9", 3) == "\"ab\\xc3\"...");
}

TEST_CASE("join undoes split") {
    test::Random random;
    for (int round = 0; round < 2000; ++round) {
        const auto text = random.text({"a", ","}, 8);
        const auto parts = split(text, ',');
        REQUIRE(std::ssize(parts) == std::ranges::count(text, ',') + 1);
        REQUIRE(join(parts, ",") == text);
    }
}

TEST_CASE("only ASCII letters have a case") {
    CHECK(equals_ignoring_case("Content-Type", "content-TYPE"));
    CHECK_FALSE(equals_ignoring_case("a[", "A{"));
    CHECK_FALSE(equals_ignoring_case("a", "ab"));
}

TEST_CASE("contains agrees with find") {
    test::Random random;
    constexpr std::string_view nul("\0", 1);
    for (int round = 0; round < 2000; ++round) {
        const auto text = random.text({"a", nul}, 8);
        const auto wanted = random.text({"a", nul}, 4);
        REQUIRE(contains(text, wanted) == (text.find(wanted) != std::string::npos));
    }
}

TEST_CASE("sorted JSON is printable ASCII that parses back to its document") {
    test::Random random;
    for (int round = 0; round < 1000; ++round) {
        const auto document = random_document(random, 3);
        const auto line = sorted_json(document);
        CAPTURE(line);
        REQUIRE(std::ranges::all_of(line, [](char letter) { return letter >= ' ' && letter <= '~'; }));
        REQUIRE((parse_json(line) == document));
        REQUIRE((parse_json(sorted_json(document, 2)) == document));
    }
}

TEST_CASE("sorted JSON is laid out as Python's") {
    const auto document = parse_json(R"({"b": [1, 0.5, {}], "a": "\ud83d\ude00\u007f"})");
    CHECK(sorted_json(document) == R"({"a": "\ud83d\ude00\u007f", "b": [1, 0.5, {}]})");
    CHECK(sorted_json(parse_json(R"({"b": [1], "a": []})"), 2) == "{\n  \"a\": [],\n  \"b\": [\n    1\n  ]\n}");
}

} // namespace
} // namespace crashlab
