#include "core/suite/workflow.hpp"

#include <crashlab/git.hpp>
#include <crashlab/labels.hpp>

#include "core/gateway/recording.hpp"
#include "core/scenario/export.hpp"
#include "core/scenario/planning.hpp"
#include <crashlab/sha256.hpp>

#include "core/loader/calls.hpp"
#include "core/loader/library.hpp"
#include "core/loader/provenance.hpp"

namespace crashlab {
namespace {

/// Of those that are not bundled.
std::set<fs::path> directories_of(const std::set<const crashlab_plugin*>& plugins) {
    std::set<fs::path> directories;
    for (const auto* plugin : plugins) {
        if (const auto& library = library_of(*plugin); !library.is_bundled()) {
            directories.insert(library.path.parent_path());
        }
    }
    return directories;
}

/// The host's side of `crashlab_lab`.
class Services {
  public:
    Services(const crashlab_plugin& workflow, Run& run, std::shared_ptr<Subject> subject,
             const ScenarioOptions& options, Counts& counts)
        : workflow_(workflow), run_(run), subject_(std::move(subject)), options_(options), counts_(counts) {}

    json::value run_batch(const crashlab_batch& batch) {
        const auto next = [&]() -> std::optional<Job> {
            auto request = read_answer("next trial", workflow_, ask_plugin(workflow_, batch.next, batch.context));
            return request.is_null() ? std::nullopt : std::optional(Job{subject_, std::move(request.as_object())});
        };
        const auto finished = [&](const Job& /*job*/, const json::object& digest) {
            ++counts_[text_at(digest, "verdict")];
            add_labels(labelled_, array_at(digest, "labels"));
            return ask_for("word on a trial", workflow_, batch.finished, batch.context, bytes(json::serialize(digest)));
        };
        return run_.run_batch({next, finished});
    }

    [[nodiscard]] bool allows(std::string_view fault) const noexcept {
        try {
            plan_fault(parse_object(fault), 0, subject_->scenario.plan);
            return true;
        } catch (const std::exception&) {
            return false;
        }
    }

    json::object export_scenario(const json::object& request) {
        const auto& scenario = subject_->scenario;
        const auto source = text_at(scenario.plan.record, "source");
        auto faults = array_at(scenario.source.document, "faults");
        std::ranges::copy(array_at(request, "faults"), std::back_inserter(faults));
        auto comments = texts_at(request, "comments");
        comments.insert(comments.begin(), "Found in " + scenario.source.path.filename().string() + ".");
        const auto text = scenario_as_toml(scenario, faults, comments);
        const auto stem = scenario.plan.id + "--" + text_at(request, "name");

        const auto path = write_new_scenario(snapshot().scenario_directory, stem, text);
        remember_project(snapshot(), path);
        copy_recordings();
        json::object exported{{"scenario", to_utf8(path.native())},
                              {"source", source},
                              {"faults", faults},
                              {"reproduce", to_utf8(command_for(path))}};
        if (flag_at(request, "save")) {
            exported["saved"] = to_utf8(write_new_scenario(scenario.source.path.parent_path(), stem, text).native());
        }
        return exported;
    }

    [[nodiscard]] const json::array& labels() const { return array_at(labelled_, "labels"); }

  private:
    const Snapshot& snapshot() {
        if (!snapshot_) {
            const auto& scenario = subject_->scenario;
            const auto root =
                fs::canonical(run_.path()) / "findings" /
                (scenario.plan.id.substr(0, 100) + "-" + Sha256().add(scenario.source.name).hex().substr(0, 6));
            // A resumed run makes it afresh.
            fs::remove_all(root);
            snapshot_ = take_snapshot(scenario, options_, root);
        }
        return *snapshot_;
    }

    /// With all that has been said live so far, so that a finding reproduces offline.
    void copy_recordings() {
        for (const auto& fixture : subject_->scenario.plan.fixtures) {
            const auto config = parse_object(fixture.config);
            if (const auto& named = object_at(config, recording_member); !named.empty()) {
                const auto place = (snapshot().scenario_directory / text_at(named, "path")).lexically_normal();
                // A directory that is linked, not copied, already holds the user's own recording.
                if (fs::weakly_canonical(place.parent_path()) == place.parent_path()) {
                    fs::create_directories(place.parent_path());
                    recording_numbered(named.at("number").to_number<std::size_t>()).save_as(place);
                }
            }
        }
    }

    std::string command_for(const fs::path& path) {
        const auto nearby = path.lexically_relative(fs::current_path());
        auto command = "crashlab test " + shell_word(*nearby.begin() == ".." ? path.native() : nearby.native());
        const auto work_tree = find_work_tree(path.parent_path());
        for (const auto& live : snapshot().live_paths) {
            if (!work_tree || !is_within(live, *work_tree)) {
                command += " --allow-read " + shell_word(live.native());
            }
        }
        for (const auto& directory : directories_of(subject_->scenario.plan.plugins)) {
            command += " --plugin-dir " + shell_word(directory.native());
        }
        return command + subject_->runner.backend().flags();
    }

    const crashlab_plugin& workflow_;
    Run& run_;
    std::shared_ptr<Subject> subject_;
    const ScenarioOptions& options_;
    Counts& counts_;
    json::object labelled_;
    std::optional<Snapshot> snapshot_;
};

} // namespace

json::object run_workflow(const Plugin<crashlab_workflow>& workflow, const json::object& request, Run& run,
                          const std::shared_ptr<Subject>& subject, const ScenarioOptions& options, Counts& counts) {
    credit_in_every_trial(*workflow.entry);
    Services services(*workflow.entry, run, subject, options, counts);
    const crashlab_lab lab{sizeof(crashlab_lab), &services,
                           [](void* self, const crashlab_batch* batch, crashlab_sink sink) {
                               return answer(sink, [&] { return static_cast<Services*>(self)->run_batch(*batch); });
                           },
                           [](void* self, crashlab_bytes fault) -> std::int32_t {
                               return static_cast<Services*>(self)->allows(view(fault)) ? 1 : 0;
                           },
                           [](void* self, crashlab_bytes given, crashlab_sink sink) {
                               return answer(sink, [&] {
                                   return static_cast<Services*>(self)->export_scenario(parse_object(view(given)));
                               });
                           }};
    auto result = ask_for("workflow result", *workflow.entry, workflow->run, bytes(json::serialize(request)), &lab);
    add_labels(result, services.labels());
    return result;
}

} // namespace crashlab
