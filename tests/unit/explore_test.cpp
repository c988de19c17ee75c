#include "tests/unit/catch.hpp"

#include <crashlab/patterns.hpp>

#include "plugins/workflows/explore/names.hpp"
#include "tests/unit/random.hpp"

namespace crashlab::explore {
namespace {

TEST_CASE("a call is passed over only between two writes to its file") {
    const std::array<std::string, 4> points{"disk write a", "disk write b", "disk fsync a", "pay POST /r"};
    test::Random random;
    for (int round = 0; round < 500; ++round) {
        std::vector<Call> calls(random.below(14));
        for (auto& call : calls) {
            call.point = points.at(random.below(random.below(2) == 0 ? 2 : 4));
        }
        const auto repeats = [&](std::size_t from, int step) {
            const auto at = from + step;
            return at < calls.size() && calls[at].point.starts_with("disk write") &&
                   calls[at].point == calls[from].point;
        };
        std::vector<std::size_t> wanted;
        for (const bool disk : {false, true}) {
            for (std::size_t index = 0; index < calls.size(); ++index) {
                if (is_disk_point(calls[index].point) == disk && !(repeats(index, -1) && repeats(index, 1))) {
                    wanted.push_back(index);
                }
            }
        }
        REQUIRE(targets_in(calls, 0) == wanted);
    }
}

TEST_CASE("a pattern learnt from two random names fits a third, and spares a lasting name") {
    test::Random random;
    for (int round = 0; round < 500; ++round) {
        const auto start = "disk write " + random.text({"out/", "state.", "tmp"}, 2);
        const auto end = random.text({".tmp", "/x", ".json"}, 2);
        // Few letters, so that two names often agree in part by chance.
        const auto fresh = [&](char mark) {
            return start + random.text({"a", "_", "1"}, 4) + mark + random.text({"a", "b"}, 4) + end;
        };
        const Call lasting{start + "lasting" + end};
        const auto first = fresh('X');
        Names names;
        names.learn(first, {lasting, {first}}, {lasting, {fresh('Y')}});
        CAPTURE(first, names.pattern_for(first));
        REQUIRE(point_matches(names.pattern_for(first), fresh('Z')));
        REQUIRE(names.pattern_for(lasting.point) == lasting.point);
    }
}

TEST_CASE("a name that holds a date or a time is never relied on") {
    const Names names;
    CHECK(names.pattern_for("disk write run-2031-04-05T06:07.log") == "disk write run-*.log");
    CHECK(names.pattern_for("disk write 20310405_0607/a-1.tmp") == "disk write */a-1.tmp");
    CHECK(names.pattern_for("disk write state.1934567890") == "disk write state.*");
    CHECK(names.pattern_for("disk write order-12.3.json") == "disk write order-12.3.json");
}

} // namespace
} // namespace crashlab::explore
