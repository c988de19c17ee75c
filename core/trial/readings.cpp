#include "core/trial/readings.hpp"

#include "core/base/sha256.hpp"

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

} // namespace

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
        const auto needles = to_array(plan.needles);
        auto search = channel_.call(Op::search, {{"needles", needles}});
        json::array digests;
        for (const auto& needle : plan.needles) {
            digests.emplace_back(Sha256().add(needle).hex());
        }
        for (auto& hit : search["found"].as_array()) {
            hit.at("needle") = digests.at(hit.at("needle").to_number<std::size_t>());
        }
        search["needles"] = std::move(digests);
        scene_.ledger.set_fact("search", search);
    }
}

} // namespace crashlab
