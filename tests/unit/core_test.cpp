#include "tests/unit/catch.hpp"

#include <crashlab/quantities.hpp>

#include "core/base/schema.hpp"
#include "core/evidence/judge.hpp"
#include "core/gateway/dns.hpp"
#include "core/scenario/points.hpp"
#include "core/suite/tally.hpp"
#include "core/trial/box.hpp"
#include "core/trial/fault_schedule.hpp"
#include "tests/unit/random.hpp"

namespace crashlab {
namespace {

using namespace std::string_literals;

TEST_CASE("each schema keyword accepts and refuses") {
    struct Row {
        const char *schema, *fits, *breaks;
    };
    for (const auto& row : std::initializer_list<Row>{
             {R"({"type": "integer"})", "1.0", "1.5"},
             {R"({"type": ["string", "null"]})", "null", "true"},
             {R"({"enum": [1, "a"]})", "1.0", "true"},
             {R"({"const": true})", "true", "1"},
             {R"({"properties": {"a": false}})", R"({"b": 1})", R"({"a": 1})"},
             {R"({"properties": {"a": true}, "additionalProperties": false})", R"({"a": 1})", R"({"b": 1})"},
             {R"({"propertyNames": {"maxLength": 1}})", R"({"\u00e9": 1})", R"({"ab": 1})"},
             {R"({"required": ["a"]})", "[]", "{}"},
             {R"({"minProperties": 1})", R"({"a": 1})", "{}"},
             {R"({"items": {"minimum": 1}})", "[1]", "[1, 0]"},
             {R"({"minItems": 1, "maxItems": 1})", "[1]", "[1, 2]"},
             {R"({"uniqueItems": true})", "[1, true]", R"([{"a": 1, "b": 2}, {"b": 2, "a": 1}])"},
             {R"({"pattern": "^a$"})", R"("a")", R"("a\n")"},
             {R"({"exclusiveMinimum": 0, "maximum": 1})", "1", "0"},
             {R"({"allOf": [{"minimum": 1}, {"maximum": 2}]})", "2", "3"},
             {R"({"anyOf": [{"const": 1}, {"const": 2}]})", "2", "3"},
             {R"({"not": {"required": ["a"]}})", "{}", R"({"a": 1})"},
             {R"({"if": {"minimum": 5}, "then": {"const": 5}, "else": {"const": 1}})", "5", "2"},
             {R"({"$ref": "#/$defs/one", "$defs": {"one": {"const": 1}}})", "1", "2"}}) {
        CAPTURE(row.schema);
        CHECK(find_schema_issues(parse_json(row.schema), parse_json(row.fits)).empty());
        CHECK(find_schema_issues(parse_json(row.schema), parse_json(row.breaks)).size() == 1);
    }
    CHECK_THROWS(find_schema_issues(parse_json(R"({"multipleOf": 2})"), 3));
}

TEST_CASE("quantities are read with their units") {
    CHECK(parse_duration("1.1s").count() == 1100);
    CHECK(parse_duration("2 min").count() == 120'000);
    CHECK(parse_size("64KiB", "1B", "1GiB") == 65'536);
    CHECK(parse_size("1.5mb", "1B", "1GiB") == 1'500'000);
    for (const auto* wrong : {"10", "s", "-1s", "1e3s", "nans", "infs", "25h", "1,5s", ""}) {
        CAPTURE(wrong);
        CHECK_THROWS_AS(parse_duration(wrong), Problem);
    }
}

TEST_CASE("two patterns overlap exactly when some text matches both") {
    std::vector<std::string> texts{""};
    for (std::size_t index = 0; texts[index].size() < 8; ++index) {
        texts.push_back(texts[index] + "a");
        texts.push_back(texts[index] + "b");
    }
    test::Random random;
    for (int round = 0; round < 500; ++round) {
        const auto left = random.text({"a", "b", "*"}, 4);
        const auto right = random.text({"a", "b", "*"}, 4);
        CAPTURE(left, right);
        REQUIRE(patterns_overlap(left, right) == std::ranges::any_of(texts, [&](const auto& text) {
                    return point_matches(left, text) && point_matches(right, text);
                }));
    }
}

TEST_CASE("the first declared fault whose window holds the count fires") {
    test::Random random;
    for (int round = 0; round < 300; ++round) {
        std::vector<Fault> faults;
        for (std::size_t index = 0; index < 3; ++index) {
            faults.push_back({.index = index,
                              .at = random.below(2) == 0 ? "a" : "*",
                              .nth = 1 + static_cast<std::int64_t>(random.below(4)),
                              .times = 1 + static_cast<std::int64_t>(random.below(3))});
        }
        FaultSchedule schedule(faults);
        std::map<std::string, std::int64_t> seen;
        for (const char letter : random.text({"a", "b"}, 10)) {
            ++seen["*"];
            ++seen[{letter}];
            const auto due = std::ranges::find_if(faults, [&](const Fault& fault) {
                const auto past = seen[fault.at] - fault.nth;
                return (fault.at == "*" || letter == 'a') && past >= 0 && past < fault.times;
            });
            REQUIRE(schedule.pass(std::string{letter}) == (due == faults.end() ? nullptr : &*due));
            REQUIRE(schedule.pass("disk write a") == nullptr);
        }
    }
}

TEST_CASE("a DNS query is answered, and no damage to one is read past its end") {
    const auto query = "\x12\x34\1\0\0\1\0\0\0\0\0\0\3Pay\4test\0\0\1\0\1"s;
    const auto question = parse_dns_query(query).value();
    CHECK(question.name == "pay.test");
    CHECK(dns_answer(question, "127.1.2.3").ends_with("\0\4\x7f\1\2\3"s));
    CHECK(dns_answer(question, "").substr(0, 8) == "\x12\x34\x85\x83\0\1\0\0"s);
    test::Random random;
    for (int round = 0; round < 5000; ++round) {
        auto damaged = query.substr(0, query.size() - random.below(3) * random.below(12));
        damaged[random.below(damaged.size())] = static_cast<char>(random.below(256));
        const auto parsed = parse_dns_query(damaged);
        REQUIRE((!parsed || damaged.starts_with(parsed->echo)));
    }
}

TEST_CASE("a control that is weak or unmeasured is named") {
    const auto sound = parse_object(R"({"uid": 65532, "gid": 65532, "capabilities": "0000000000000000", "seccomp": 2,
        "no_new_privileges": true, "root_write_denied": true, "network_denied": true, "interfaces_up": 0,
        "environment_inherited": false})");
    CHECK(find_weak_controls(sound).empty());
    for (const auto& control : sound) {
        auto broken = sound;
        broken[control.key()] = control.value().is_bool() ? json::value(!control.value().get_bool()) : json::value(1);
        CHECK(find_weak_controls(broken).at(0).starts_with(control.key()));
        CHECK(!find_weak_controls(broken, {{"network", "firewall"}}).empty());
        CHECK(find_weak_controls(broken, {{"network", "network-policy"}}).empty() ==
              (control.key() == "network_denied" || control.key() == "interfaces_up"));
        broken.erase(control.key());
        CHECK(find_weak_controls(broken).at(0).starts_with(control.key()));
    }
}

TEST_CASE("the lab's own trouble outranks every other verdict") {
    const auto verdict = [](const char* box, const char* trial) {
        Ledger ledger;
        ledger.set_fact("box", parse_object(box));
        ledger.set_fact("trial", parse_object(trial));
        return text_at(judge(ledger), "verdict");
    };
    CHECK(verdict(R"({"cleanup": "failed"})", R"({"stopped": {"verdict": "unsupported"}})") == "error");
    CHECK(verdict("{}", R"({"stopped": {"verdict": "unsupported"}})") == "unsupported");
    CHECK(verdict(R"({"cleanup": "confirmed"})", "{}") == "inconclusive");
    std::map<std::string, std::size_t> counts;
    for (const auto* worse : {"skipped", "passed", "unsupported", "inconclusive", "failed", "error"}) {
        counts[worse] = 1;
        CHECK(overall_verdict(counts) == worse);
    }
}

TEST_CASE("the pass rate has Wilson's interval, and the lab's errors do not count") {
    const auto statistics = pass_statistics({{"passed", 8}, {"failed", 1}, {"inconclusive", 1}, {"error", 5}});
    CHECK(statistics.at("pass_rate") == json::object{{"rate", 0.8}, {"low", 0.4902}, {"high", 0.9433}});
    CHECK(statistics.at("pass_k").at("3") == 0.4667);
    CHECK(statistics.at("pass_k").at("9") == 0.0);
    CHECK(pass_statistics({{"passed", 1}}).empty());
}

TEST_CASE("a ledger reads back as it was written") {
    const auto text_of_ledger = [](const Ledger& ledger) {
        std::string text;
        ledger.serialize([&](std::string_view piece) { text += piece; });
        return text;
    };
    test::Random random;
    Ledger ledger;
    ledger.set_fact("trial", {{"notes", "a\nb"}});
    for (int count = 0; count < 2000; ++count) {
        ledger.add_event("call", {{"point", to_utf8(random.bytes(40))}});
    }
    const auto text = text_of_ledger(ledger);
    CHECK(text_of_ledger(Ledger::parse(text)) == text);
    CHECK_THROWS(Ledger::parse(R"({"format":"crashlab.ledger","version":2})"));
}

} // namespace
} // namespace crashlab
