#include "report.hpp"

#include <crashlab/parallel.hpp>
#include <crashlab/system.hpp>

namespace crashlab::contracts {
namespace {

std::vector<Subject> choose_subjects(const json::object& request, const Desk& desk) {
    std::vector<Subject> subjects;
    for (const auto& choice : texts_at(object_at(request, "options"), "sandbox")) {
        const auto name = subjects.emplace_back(choice, desk).name();
        if (std::ranges::count(subjects, name, &Subject::name) > 1) {
            throw invalid("--sandbox names " + quote(name) + " twice");
        }
    }
    return subjects;
}

/// Those that wait go first, so that the rest run meanwhile.
std::vector<std::size_t> running_order(const std::vector<Contract>& contracts) {
    std::vector<std::size_t> order;
    for (const bool waiting : {true, false}) {
        for (std::size_t row = 0; row < contracts.size(); ++row) {
            const auto text = json::serialize(contracts[row].document);
            if (waiting == (text.find("_secs") != std::string::npos || text.find("sleep") != std::string::npos)) {
                order.push_back(row);
            }
        }
    }
    return order;
}

struct Contracts {
    static constexpr const char* description = R"({
        "summary": "Measure whether a sandbox keeps well-known boundaries",
        "examples": ["crashlab contracts builtin:contracts --sandbox bubblewrap",
                     "crashlab contracts contracts/ --sandbox sandbox-runtime --sandbox codex=node_modules/.bin/codex"],
        "operands": {"name": "PATH", "least": 1, "help": "Contracts, directories of them, or builtin:contracts"},
        "options": [{"name": "sandbox", "type": "texts", "required": true,
                     "help": "The sandbox to test, as NAME or NAME=PROGRAM; repeat it to compare several"}],
        "trials": true, "output": true, "junit": true
    })";

    static json::object run(const json::object& request, const Desk& desk) {
        if (const auto backend = text_at(request, "backend");
            !backend.empty() && std::ranges::count(texts_at(request, "local_backends"), backend) == 0) {
            throw unsupported("box_unavailable",
                              "a sandbox is found and hashed on this machine, so contracts cannot run on " +
                                  quote(backend));
        }
        const auto builtins = text_at(request, "builtins");
        Matrix matrix{.contracts = load_contracts(texts_at(request, "operands"), builtins, desk),
                      .started_at = timestamp()};
        const auto subjects = choose_subjects(request, desk);
        const Bench bench(subjects, builtins, desk);
        // Much of a contract's time is waiting.
        constexpr int boxes_per_core = 4;
        const auto jobs = static_cast<std::size_t>(integer_at(request, "jobs") *
                                                   (flag_at(request, "jobs_given") ? 1 : boxes_per_core));

        matrix.columns.resize(subjects.size());
        for_each_in_parallel(subjects.size(), jobs,
                             [&](std::size_t index) { matrix.columns[index] = bench.survey(subjects[index]); });

        const auto order = running_order(matrix.contracts);
        matrix.findings.resize(order.size());
        for_each_in_parallel(order.size(), jobs, [&](std::size_t turn) {
            const auto row = order[turn];
            matrix.findings[row] =
                desk.interrupted()
                    ? std::vector(subjects.size(), Finding{{Result::harness_error, "the run was interrupted"}})
                    : bench.examine(matrix.contracts[row], matrix.columns);
        });
        return conclude(matrix, desk);
    }
};

} // namespace
} // namespace crashlab::contracts

CRASHLAB_PLUGIN(crashlab::CommandOf<crashlab::contracts::Contracts>);
