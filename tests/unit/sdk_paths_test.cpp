#include "tests/unit/catch.hpp"
#include "tests/unit/random.hpp"

#include <crashlab/patterns.hpp>
#include <crashlab/workspace.hpp>
#include <filesystem>
#include <span>

namespace crashlab {
namespace {

using Names = std::span<const std::string_view>;

/// The definition of a glob, by trying every split.
bool matches_by_definition(Names glob, Names path) {
    if (glob.empty()) {
        return path.empty();
    }
    if (glob[0] == "**") {
        return matches_by_definition(glob.subspan(1), path) ||
               (!path.empty() && matches_by_definition(glob, path.subspan(1)));
    }
    return !path.empty() && ::fnmatch(std::string(glob[0]).c_str(), std::string(path[0]).c_str(), 0) == 0 &&
           matches_by_definition(glob.subspan(1), path.subspan(1));
}

TEST_CASE("a point pattern matches as a shell's star does") {
    test::Random random;
    for (int round = 0; round < 5000; ++round) {
        const auto pattern = random.text({"a", "b", "/", "*"}, 6);
        const auto point = random.text({"a", "b", "/", "*"}, 6);
        CAPTURE(pattern, point);
        REQUIRE(point_matches(pattern, point) == (::fnmatch(pattern.c_str(), point.c_str(), 0) == 0));
    }
}

TEST_CASE("only a star is special in a point pattern") {
    CHECK(point_matches("api GET /a?[b]", "api GET /a?[b]"));
    CHECK_FALSE(point_matches("api GET /a?", "api GET /ab"));
}

TEST_CASE("a glob matches by its definition, and covers what lies beneath a match") {
    test::Random random;
    for (int round = 0; round < 5000; ++round) {
        const auto glob = random.text({"a/", "b/", "*/", "**/", "?b/"}, 3) + random.text({"a", "*"}, 2);
        const auto path = random.text({"a/", "b/", "ab/", ".a/"}, 4) + "a";
        CAPTURE(glob, path);
        const auto wanted = split(glob, '/');
        const auto names = split(path, '/');
        REQUIRE(glob_matches(glob, path) == matches_by_definition(wanted, names));
        bool covered = false;
        for (std::size_t depth = 1; depth <= names.size(); ++depth) {
            covered = covered || matches_by_definition(wanted, Names(names).first(depth));
        }
        REQUIRE(glob_covers(glob, path) == covered);
    }
}

TEST_CASE("a glob matches a name that is spelt like it") {
    CHECK(glob_matches("pages/[id].js", "pages/[id].js"));
    CHECK_FALSE(glob_covers("config", "config.bak/app.env"));
}

TEST_CASE("a workspace path is the normal spelling of one that stays inside") {
    test::Random random;
    for (int round = 0; round < 5000; ++round) {
        const auto written = random.text({"a", "b", ".", "/", "/"}, 8);
        CAPTURE(written);
        const std::filesystem::path path(written);
        const auto normal = (path / "").lexically_normal().string();
        if (written.empty() || path.is_absolute() || normal == "." || std::count(path.begin(), path.end(), "..") > 0) {
            REQUIRE_THROWS_AS(workspace_path(written), Problem);
        } else {
            REQUIRE(workspace_path(written) + "/" == normal);
            REQUIRE(workspace_path("/workspace/" + written) + "/" == normal);
        }
    }
}

TEST_CASE("a workspace path cannot name a neighbour or hold a NUL") {
    CHECK_THROWS_AS(workspace_path("/workspace2/a"), Problem);
    CHECK_THROWS_AS(workspace_path("/workspace/../a"), Problem);
    CHECK_THROWS_AS(workspace_path(std::string_view("a\0b", 3)), Problem);
}

} // namespace
} // namespace crashlab
