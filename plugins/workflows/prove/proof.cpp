#include "proof.hpp"

#include <crashlab/json_text.hpp>
#include <set>

#include "canonical.hpp"
#include "matching.hpp"
#include "transcript.hpp"

namespace crashlab::prove {
namespace {

constexpr std::size_t max_stored_bytes = std::size_t{256} << 20U;

std::string file_text(const json::value& document) {
    return sorted_json(document, 2) + "\n";
}

std::string spec_file(const std::string& id) {
    return "specs/" + id + ".json";
}

std::string run_file(const std::string& id, std::size_t number) {
    return "runs/" + id + "/run-" + std::to_string(number) + ".json";
}

json::object meta_of(const Proof& proof) {
    json::array specs;
    for (const auto& claim : proof.claims) {
        specs.push_back(json::object{{"spec_id", claim.spec.at("spec_id")},
                                     {"source_sha256", claim.source_sha256},
                                     {"runs", claim.runs.size()}});
    }
    return {{"schema_version", format_version},
            {"circumstances", proof.circumstances},
            {"obstacle", proof.obstacle},
            {"has_recipe", !proof.recipe.is_null()},
            {"specs", std::move(specs)}};
}

json::object settle(const std::vector<json::object>& runs, const json::object& obstacle) {
    if (runs.empty() && !obstacle.empty()) {
        return {{"outcome", "not_provable"}, {"reason", obstacle.at("reason")}, {"detail", obstacle.at("message")}};
    }
    if (runs.size() < runs_per_spec) {
        return {{"outcome", "error"},
                {"detail", "only " + std::to_string(runs.size()) + " of 3 runs took place" +
                               (obstacle.empty() ? "" : ": " + text_at(obstacle, "message"))}};
    }
    const auto& first = runs.front();
    std::vector<std::string> accounts;
    bool alike = true;
    for (const auto& run : runs) {
        accounts.push_back(text_at(run, "outcome") + " (" + text_at(run, "detail") + ")");
        alike = alike && run.at("outcome") == first.at("outcome") &&
                (run.at("outcome") == "error" || array_at(run, "steps").size() == array_at(first, "steps").size());
    }
    return {{"outcome", alike ? text_at(first, "outcome") : "unstable"},
            {"detail", alike ? text_at(first, "detail") : "the runs differ: " + join(accounts, "; ")}};
}

json::object result_of(const Proof::Claim& claim, const json::object& obstacle) {
    auto result = settle(claim.runs, obstacle);
    json::array runs;
    std::size_t not_replayable = 0;
    for (const auto& run : claim.runs) {
        runs.push_back(
            json::object{{"outcome", run.at("outcome")}, {"transcript_sha256", run.at("transcript_sha256")}});
        for (const auto& step : array_at(run, "steps")) {
            not_replayable += std::ranges::count_if(step.at("assertions").as_array(), [](const auto& assertion) {
                return assertion.as_object().contains("not_replayable");
            });
        }
    }
    result.insert({{"spec_id", claim.spec.at("spec_id")},
                   {"title", text_at(claim.spec, "title")},
                   {"spec_sha256", digest(claim.spec)},
                   {"runs", std::move(runs)},
                   {"not_replayable", not_replayable}});
    return result;
}

class Replay {
  public:
    Replay(fs::path directory, std::vector<std::string>& mismatches)
        : directory_(std::move(directory)), mismatches_(mismatches), earlier_(mismatches.size()) {}

    Proof run() {
        with_file("meta.json", [&](const json::object& meta) { read_all(meta); });
        if (intact()) {
            compare_bytes();
        }
        if (!intact()) {
            proof_.obstacle.clear();
            for (auto& claim : proof_.claims) {
                claim = {.spec = {{"spec_id", claim.spec.at("spec_id")}}};
            }
        }
        return std::move(proof_);
    }

  private:
    [[nodiscard]] bool intact() const { return mismatches_.size() == earlier_; }

    template <typename Use>
    void with_file(const std::string& name, Use use) {
        const auto path = directory_ / name;
        try {
            use(read_document(path, max_stored_bytes, max_json_depth));
        } catch (const Problem& problem) {
            mismatches_.push_back(printable(path.native()) + " " + problem.what());
        } catch (const std::exception&) {
            mismatches_.push_back(printable(path.native()) + " is not in the form that prove writes");
        }
    }

    /// A parser overlooks a field that is written twice, and nothing would read a run that was added.
    void compare_bytes() {
        std::set<fs::path> written;
        proof_.store([&](const std::string& name, const std::string& content) {
            with_file(name, [&](const json::object& /*document*/) {
                if (read_file(*written.insert(directory_ / name).first, max_stored_bytes) != content) {
                    throw invalid("is not what prove would write, so it or another file was changed");
                }
            });
        });
        for (const auto* part : {"specs", "runs"}) {
            std::error_code absent;
            for (const auto& entry : fs::recursive_directory_iterator(directory_ / part, absent)) {
                if (intact() && entry.path().extension() == ".json" && !written.contains(entry.path())) {
                    mismatches_.push_back(printable(entry.path().native()) + " was added");
                }
            }
        }
    }

    void read_all(const json::object& meta) {
        proof_.circumstances = object_at(meta, "circumstances");
        proof_.obstacle = object_at(meta, "obstacle");
        if (flag_at(meta, "has_recipe")) {
            with_file("recipe.json", [&](const json::object& recipe) { proof_.recipe = recipe; });
        }
        for (const auto& entry : array_at(meta, "specs")) {
            read_claim(entry.as_object());
        }
        if (intact() && (proof_.claims.empty() || meta_of(proof_) != meta)) {
            throw invalid("does not list the runs that are stored");
        }
    }

    void read_claim(const json::object& entry) {
        const auto id = text_at(entry, "spec_id");
        if (!matches(id, R"(^\w+$)")) {
            throw invalid("names an impossible spec");
        }
        auto& claim = proof_.claims.emplace_back(Proof::Claim{{{"spec_id", id}}, text_at(entry, "source_sha256")});
        with_file(spec_file(id), [&](const json::object& spec) {
            if (text_at(spec, "spec_id") != id) {
                throw invalid("is another spec");
            }
            claim.spec = spec;
        });
        for (std::size_t number = 1;
             std::cmp_less_equal(number, std::min<std::int64_t>(integer_at(entry, "runs"), runs_per_spec)) ||
             fs::exists(directory_ / run_file(id, number));
             ++number) {
            with_file(run_file(id, number), [&](const json::object& run) {
                check_transcript(claim.spec, number, run);
                claim.runs.push_back(run);
            });
        }
    }

    fs::path directory_;
    std::vector<std::string>& mismatches_;
    std::size_t earlier_;
    Proof proof_;
};

} // namespace

json::object Proof::result() const {
    json::array specs;
    for (const auto& claim : claims) {
        specs.push_back(result_of(claim, obstacle));
    }
    return {{"schema_version", format_version},
            {"meta_sha256", digest(meta_of(*this))},
            {"recipe_sha256", digest(recipe)},
            {"specs", std::move(specs)}};
}

void Proof::store(const Publish& publish) const {
    for (const auto& claim : claims) {
        const auto id = text_at(claim.spec, "spec_id");
        publish(spec_file(id), file_text(claim.spec));
        for (std::size_t index = 0; index < claim.runs.size(); ++index) {
            publish(run_file(id, index + 1), file_text(claim.runs[index]));
        }
    }
    if (!recipe.is_null()) {
        publish("recipe.json", file_text(recipe));
    }
    publish("meta.json", file_text(meta_of(*this)));
    publish("result.json", file_text(result()));
}

Proof Proof::replay(const fs::path& directory, std::vector<std::string>& mismatches) {
    return Replay(directory, mismatches).run();
}

bool Proof::is_stored_in(const fs::path& directory) {
    return fs::is_directory(directory / "specs") &&
           (fs::exists(directory / "meta.json") || fs::exists(directory / "result.json"));
}

} // namespace crashlab::prove
