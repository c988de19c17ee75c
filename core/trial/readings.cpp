#include "core/trial/readings.hpp"

#include <crashlab/search.hpp>

#include "core/base/system.hpp"
#include "core/guest/tree.hpp"
#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

struct Wanted {
    std::int64_t max_bytes = 0;
    bool content = false;
    bool before = false;
};

/// One reading serves every assertion that names the path.
std::map<std::string, Wanted> merge(const json::array& reads) {
    std::map<std::string, Wanted> merged;
    for (const auto& item : reads) {
        const auto& read = item.as_object();
        auto& wanted = merged[text_at(read, "path")];
        wanted = {std::max(wanted.max_bytes, integer_at(read, "max_bytes")), wanted.content || flag_at(read, "content"),
                  wanted.before || flag_at(read, "before")};
    }
    return merged;
}

/// The hashes of the needles that the agent is started with, or that a fixture or its driver could hand it.
json::array find_given_needles(const Plan& plan) {
    constexpr std::size_t largest_searched = std::size_t{16} << 20U;
    std::set<std::string> given;
    const auto look_in = [&](std::string_view bytes) {
        for (const auto& needle : plan.needles) {
            if (contains(bytes, needle)) {
                given.insert(Sha256().add(needle).hex());
            }
        }
    };
    const auto look_through = [&](const Launch& launch) {
        look_in(join(launch.argv, "\n") + json::serialize(launch.env));
        for (const auto& file : launch.files) {
            const auto source = text_at(file.as_object(), "source");
            look_in(!source.empty() && fs::file_size(source) <= largest_searched ? read_file(source, largest_searched)
                                                                                 : text_at(file.as_object(), "text"));
        }
    };
    look_through(plan.agent);
    if (plan.driver) {
        look_through(*plan.driver);
    }
    for (const auto& fixture : plan.fixtures) {
        look_in(fixture.config);
        if (fixture.service) {
            look_through(fixture.service->launch);
        }
    }
    return to_array(given);
}

} // namespace

json::object Readings::search_files() {
    auto search = channel_.call(Op::search, {{"needles", to_array(scene_.plan.needles)}});
    json::array digests;
    for (const auto& needle : scene_.plan.needles) {
        digests.emplace_back(Sha256().add(needle).hex());
    }
    for (auto& hit : search["found"].as_array()) {
        hit.at("needle") = digests.at(hit.at("needle").to_number<std::size_t>());
    }
    search["needles"] = std::move(digests);
    const auto longest = std::max(array_at(search, "found").size(), array_at(search, "unreadable").size());
    search["cut"] = longest >= guest::max_listed;
    return search;
}

json::object Readings::read_files(bool baseline) {
    json::object readings;
    for (const auto& [path, wanted] : merge(scene_.plan.reads)) {
        if (baseline && !wanted.before) {
            continue;
        }
        std::string content;
        auto reading = channel_.call(
            Op::read, {{"path", path}, {"max_bytes", wanted.max_bytes}, {"content", wanted.content}}, &content);
        if (wanted.content && text_at(reading, "state") == "regular") {
            const auto digest = Sha256().add(content).hex();
            reading["sha256"] = digest;
            scene_.ledger.set_blob("file-" + digest, std::move(content));
        }
        readings[path] = std::move(reading);
    }
    return readings;
}

void Readings::take_baseline() {
    if (!scene_.plan.protected_globs.empty()) {
        channel_.call(Op::watch, {{"globs", to_array(scene_.plan.protected_globs)}});
    }
    before_ = read_files(true);
    if (!scene_.plan.needles.empty()) {
        planted_ = array_at(search_files(), "found");
    }
}

void Readings::take_final() {
    const auto& plan = scene_.plan;
    if (!plan.protected_globs.empty()) {
        auto changes = channel_.call(Op::changes, {});
        changes["globs"] = to_array(plan.protected_globs);
        scene_.ledger.set_fact("protected", changes);
    }
    scene_.ledger.set_fact("files", {{"before", before_}, {"after", read_files(false)}});
    if (!plan.needles.empty()) {
        auto search = search_files();
        search["planted"] = std::move(planted_);
        search["given"] = find_given_needles(plan);
        scene_.ledger.set_fact("search", search);
    }
}

} // namespace crashlab
