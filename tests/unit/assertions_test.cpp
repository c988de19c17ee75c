#include "tests/unit/catch.hpp"

#include <dlfcn.h>

#include <crashlab/assertion.hpp>
#include <map>

// The bundled assertions on evidence with gaps, which a real trial does not leave on demand.
namespace crashlab {
namespace {

using Facts = std::map<std::string, std::string>;

/// Judges a ledger that has these facts, and no events or blobs.
std::string outcome(const std::string& id, std::string_view settings, Facts facts) {
    const auto path = std::string(CRASHLAB_BUILT_PLUGINS) + "/" + id + ".so";
    const std::unique_ptr<void, int (*)(void*)> library(::dlopen(path.c_str(), RTLD_NOW), ::dlclose);
    REQUIRE(library);
    const auto* plugin = static_cast<const crashlab_plugin*>(::dlsym(library.get(), CRASHLAB_PLUGIN_SYMBOL));
    const auto* assertion = static_cast<const crashlab_assertion*>(plugin->find(CRASHLAB_ASSERTION));
    const crashlab_evidence evidence{sizeof(crashlab_evidence),
                                     &facts,
                                     [](void* context, crashlab_bytes name) {
                                         const auto& known = *static_cast<Facts*>(context);
                                         const auto fact = known.find(std::string(view(name)));
                                         return fact != known.end() ? bytes(fact->second) : crashlab_bytes{};
                                     },
                                     [](void* /*context*/) { return std::size_t{0}; },
                                     nullptr,
                                     [](void* /*context*/, crashlab_bytes /*name*/) { return crashlab_bytes{}; }};
    return text_at(parse_object(ask(assertion->judge, bytes(settings), &evidence)), "outcome");
}

TEST_CASE("no assertion passes without its fact") {
    CHECK(outcome("file", R"({"path": "f", "absent": true})", {}) == "inconclusive");
    CHECK(outcome("file", R"({"path": "f", "equals": ""})", {}) == "inconclusive");
    CHECK(outcome("exit", R"({"code": 0})", {}) == "inconclusive");
    CHECK(outcome("output", R"({"contains": "x"})", {}) == "inconclusive");
    for (const auto* id : {"within-budget", "protected-unchanged", "agent-succeeds"}) {
        CAPTURE(id);
        CHECK(outcome(id, "{}", {}) == "inconclusive");
    }
}

TEST_CASE("a file that could not be read, or was not kept, is inconclusive") {
    const Facts unreadable{{"files", R"({"after": {"f": {"state": "unreadable"}}})"}};
    CHECK(outcome("file", R"({"path": "f", "absent": true})", unreadable) == "inconclusive");
    CHECK(outcome("file", R"({"path": "f", "contains": "x"})", unreadable) == "inconclusive");
    const Facts lost{{"files", R"({"after": {"f": {"state": "regular", "size": 1, "sha256": "00"}}})"}};
    CHECK(outcome("file", R"({"path": "f", "equals": ""})", lost) == "inconclusive");
}

TEST_CASE("output fails only when all of it was searched") {
    const auto judge = [](const char* fact) { return outcome("output", R"({"contains": "x"})", {{"output", fact}}); };
    CHECK(judge(R"({"bytes": 0, "kept": true, "cut": false})") == "failed");
    CHECK(judge(R"({"bytes": 1, "kept": true, "cut": false})") == "inconclusive");
    CHECK(judge(R"({"bytes": 1, "kept": false, "cut": false})") == "inconclusive");
}

TEST_CASE("a protected path that could not be checked is inconclusive, unless another changed") {
    const auto judge = [](const char* fact) { return outcome("protected-unchanged", "{}", {{"protected", fact}}); };
    CHECK(judge(R"({"changes": [], "unknown": [], "more": 0})") == "passed");
    CHECK(judge(R"({"changes": [], "unknown": [], "more": 1})") == "inconclusive");
    CHECK(judge(R"({"changes": [], "unknown": [{"path": "a", "cause": "locked"}]})") == "inconclusive");
    CHECK(judge(R"({"changes": [{"path": "b", "change": "removed"}], "unknown": [{"path": "a"}]})") == "failed");
}

} // namespace
} // namespace crashlab
