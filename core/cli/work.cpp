#include "core/cli/work.hpp"

#include "core/base/defaults.hpp"
#include "core/loader/provenance.hpp"
#include "core/scenario/runtime_view.hpp"
#include "core/scenario/selection.hpp"

namespace crashlab {
namespace {

/// Mounted directories are shown as they are, so a file cannot be left out of one.
void check_not_mounted(const fs::path& key, const std::vector<Scenario>& scenarios) {
    std::vector<fs::path> shown;
    if (is_system_path(key)) {
        shown.push_back(key.parent_path());
    }
    const auto add_mounts = [&](const Launch& launch) {
        for (const auto& mount : launch.mounts) {
            shown.push_back(fs::weakly_canonical(text_at(mount.as_object(), "source")));
        }
    };
    for (const auto& scenario : scenarios) {
        add_mounts(scenario.plan.agent);
        if (scenario.plan.driver) {
            add_mounts(*scenario.plan.driver);
        }
        for (const auto& fixture : scenario.plan.fixtures) {
            if (fixture.service) {
                add_mounts(fixture.service->launch);
            }
        }
    }
    for (const auto& directory : shown) {
        if (is_within(key, directory)) {
            throw Problem(CRASHLAB_INVALID, "invalid_arguments",
                          "the signing key lies in " + directory.string() + ", which a box can read; move it");
        }
    }
}

} // namespace

Work load_work(const Arguments& arguments) {
    Work work;
    if (arguments.signing_key) {
        withhold_signing_key(work.key.emplace(*arguments.signing_key).pem());
    }
    work.scenarios = load_scenarios(arguments.paths, arguments.filters, arguments.scenario);
    if (arguments.signing_key && fs::is_regular_file(*arguments.signing_key)) {
        check_not_mounted(fs::weakly_canonical(fs::absolute(*arguments.signing_key)), work.scenarios);
    }
    credit_in_every_trial(*load_report_format(defaults::format).entry);
    return work;
}

} // namespace crashlab
