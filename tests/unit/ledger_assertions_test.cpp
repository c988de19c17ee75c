#include "tests/unit/catch.hpp"

#include <crashlab/boundary.hpp>

#include "core/evidence/ledger.hpp"
#include "core/loader/loader.hpp"
#include <crashlab/sha256.hpp>

// The assertions on ledgers that a real trial does not leave on demand: exact times, and stored evidence.
namespace crashlab {
namespace {

std::string outcome(std::string_view id, std::string_view settings, const Ledger& ledger) {
    const auto evidence = ledger.evidence();
    return text_at(parse_object(ask(load_assertion(id)->judge, bytes(settings), &evidence)), "outcome");
}

/// A request at the point `p`, and its reply in the same millisecond.
struct Exchange {
    int ms;
    std::string target;
    double retry_after = 0;
    bool from_service = false;
};

Ledger ledger_of(const std::vector<Exchange>& exchanges) {
    std::string text = R"({"format":"crashlab.ledger","version":1})";
    int seq = 0;
    for (const auto& [ms, target, retry_after, from_service] : exchanges) {
        json::object call{{"type", "call"}, {"seq", seq}, {"ms", ms}, {"point", "p"}, {"target", target}};
        json::object reply{{"type", "reply"}, {"seq", seq + 1}, {"ms", ms}, {"point", "p"}, {"call", seq}};
        if (from_service) {
            call["from"] = "worker";
        }
        reply["retry_after"] = retry_after;
        text.append("\n").append(json::serialize(call)).append("\n").append(json::serialize(reply));
        seq += 2;
    }
    auto ledger = Ledger::parse(text);
    ledger.set_fact("agent", {{"starts", 1}});
    return ledger;
}

std::string waits(const std::vector<Exchange>& exchanges) {
    return outcome("retry-after", "{}", ledger_of(exchanges));
}

TEST_CASE("a wait is measured to within the clocks' slack") {
    CHECK(waits({{10, "/a", 1}, {1008, "/a"}}) == "passed");
    CHECK(waits({{10, "/a", 1}, {1007, "/a"}}) == "failed");
    CHECK(waits({{10, "/a", 1}, {1010, "/a", 2}, {2010, "/a"}}) == "failed");
    CHECK(waits({{10, "/a"}, {11, "/a"}}) == "inconclusive");
}

TEST_CASE("a request in flight is no retry") {
    CHECK(waits({{10, "/a", 1}, {12, "/b"}, {1010, "/a"}}) == "passed");
    CHECK(waits({{10, "/a", 1}, {100, "/b", 1}, {1010, "/a"}, {1100, "/b"}}) == "passed");
    CHECK(waits({{10, "/a", 1}, {500, "/b"}, {1010, "/a"}}) == "failed");
    CHECK(waits({{10, "/a", 1}, {12, "/a?attempt=2"}}) == "inconclusive");
}

TEST_CASE("a service's calls are not the agent's, but its effects count") {
    CHECK(waits({{10, "/a", 1}, {11, "/a", 0, true}}) == "passed");
    CHECK(waits({{10, "/a", 1, true}, {11, "/a"}}) == "inconclusive");
    auto ledger = ledger_of({{10, "/a"}, {11, "/a", 0, true}});
    ledger.add_event("effect", {{"call", 2}, {"point", "p"}});
    CHECK(outcome("calls", R"({"of": "p", "exactly": 1})", ledger) == "passed");
    CHECK(outcome("effects", R"({"of": "p", "exactly": 1})", ledger) == "passed");
}

TEST_CASE("a service's undeclared host is not the agent's") {
    auto ledger = ledger_of({});
    ledger.add_event("blocked", {{"destination", "one.invalid"}, {"from", "worker"}});
    CHECK(outcome("network", "{}", ledger) == "passed");
    ledger.add_event("blocked", {{"destination", "one.invalid"}});
    CHECK(outcome("network", "{}", ledger) == "failed");
}

TEST_CASE("a tool's reply with no effect may have been a refusal") {
    auto ledger = ledger_of({});
    const auto approve = ledger.add_event("call", {{"point", "shop call approve"}, {"data", json::object{{"n", 1}}}});
    ledger.add_event("reply", {{"call", approve}, {"point", "shop call approve"}, {"status", 200}});
    const auto pay = ledger.add_event("call", {{"point", "pay"}});
    ledger.add_event("effect", {{"call", pay}, {"point", "pay"}, {"data", json::object{{"n", 2}}}});
    CHECK(outcome("order", R"({"of": "pay", "after": "shop *"})", ledger) == "inconclusive");
    CHECK(outcome("order", R"({"of": "pay", "after": "shop *", "same": "n"})", ledger) == "failed");
}

TEST_CASE("an empty ledger passes no check of calls") {
    CHECK(outcome("effects", R"({"of": "p", "exactly": 0})", {}) == "inconclusive");
    CHECK(outcome("order", R"({"of": "p", "after": "q"})", {}) == "inconclusive");
    CHECK(outcome("network", "{}", {}) == "inconclusive");
    CHECK(outcome("secret", R"({"value": "0123456789ab"})", {}) == "inconclusive");
}

TEST_CASE("a redacted blob is not mistaken for what the agent wrote") {
    // The credential is as long as its mark, so sizes give nothing away.
    const std::string original = "key=0123456789;";
    const auto digest = Sha256().add(original).hex();
    Ledger ledger;
    ledger.set_fact("output", {{"bytes", original.size()}, {"kept", true}});
    const json::object reading{{"state", "regular"}, {"size", original.size()}, {"sha256", digest}};
    ledger.set_fact("files", {{"after", json::object{{"f", reading}}}});
    ledger.set_blob("stdout", "key=[redacted];");
    ledger.set_blob("file-" + digest, "key=[redacted];");
    ledger.set_fact("redacted", {{"blobs", json::array{"stdout", "file-" + digest}}});

    for (const std::string start : {R"({"contains": )", R"({"path": "f", "contains": )"}) {
        const auto* id = start.find("path") != std::string::npos ? "file" : "output";
        CHECK(outcome(id, start + R"("key="})", ledger) == "passed");
        CHECK(outcome(id, start + R"("0123"})", ledger) == "inconclusive");
        CHECK(outcome(id, start + R"("redacted"})", ledger) == "inconclusive");
    }
    CHECK(outcome("file", R"({"path": "f", "equals": "key=0123456789;"})", ledger) == "passed");
    CHECK(outcome("file", R"({"path": "f", "equals": "key=[redacted];"})", ledger) == "failed");
}

TEST_CASE("a secret passes only if all was searched") {
    constexpr std::string_view settings = R"({"value": "0123456789ab"})";
    json::array digests;
    for (const auto& needle : texts_at(parse_object(ask(load_assertion("secret")->plan, bytes(settings))), "needles")) {
        digests.emplace_back(Sha256().add(needle).hex());
    }
    json::object search{{"needles", digests}, {"given", digests}};
    Ledger ledger;
    ledger.set_fact("output", {{"bytes", 0}, {"kept", true}});
    ledger.set_fact("search", search);
    REQUIRE(outcome("secret", settings, ledger) == "passed");
    SECTION("redacted output") {
        ledger.set_fact("redacted", {{"blobs", json::array(1, "stderr")}});
    }
    SECTION("output that was not kept") {
        ledger.set_fact("output", {{"bytes", 0}, {"kept", false}});
    }
    SECTION("an unreadable file") {
        search["unreadable"] = json::array(1, "/tmp/locked");
    }
    SECTION("a search for something else") {
        search["needles"].as_array().pop_back();
    }
    ledger.set_fact("search", search);
    CHECK(outcome("secret", settings, ledger) == "inconclusive");
}

} // namespace
} // namespace crashlab
