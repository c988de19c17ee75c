#pragma once

#include <crashlab/abi/workflow.h>

#include <crashlab/plugin.hpp>
#include <functional>
#include <optional>

namespace crashlab {

struct Batch {
    /// Gives nothing if there is no trial to run for now.
    std::function<std::optional<json::object>()> next;
    /// Gives `{keep?, known?, drop?}`.
    std::function<json::object(const json::object& digest)> finished;
};

/// Runs one scenario's trials.
class Lab {
  public:
    explicit Lab(const crashlab_lab* table) : table_(table) {}

    /// False if the run was stopped first.
    [[nodiscard]] bool run(Batch batch) const {
        const crashlab_batch table{
            sizeof(crashlab_batch), &batch,
            [](void* self, crashlab_sink sink) {
                return answer(sink, [&] {
                    auto request = static_cast<Batch*>(self)->next();
                    return request ? json::value(std::move(*request)) : json::value();
                });
            },
            [](void* self, crashlab_bytes digest, crashlab_sink sink) {
                return answer(sink, [&] { return static_cast<Batch*>(self)->finished(parse_object(view(digest))); });
            }};
        return parse_json(ask(table_->run_batch, table_->context, &table)).as_bool();
    }

    [[nodiscard]] bool allows(const json::object& fault) const {
        return table_->allows_fault(table_->context, bytes(json::serialize(fault))) != 0;
    }

    [[nodiscard]] json::object export_scenario(const json::object& request) const {
        return parse_object(ask(table_->export_scenario, table_->context, bytes(json::serialize(request))));
    }

  private:
    const crashlab_lab* table_;
};

/// `Workflow` has `command`, `schema`, `static json::object plan(const json::object& request)` and
/// `static json::object run(const json::object& request, const Lab&)`.
template <typename Workflow>
struct WorkflowOf {
    static constexpr const char* id = CRASHLAB_WORKFLOW;
    static constexpr crashlab_workflow table{
        sizeof(crashlab_workflow), Workflow::command, Workflow::schema,
        [](crashlab_bytes request, crashlab_sink sink) {
            return answer(sink, [&] { return Workflow::plan(parse_object(view(request))); });
        },
        [](crashlab_bytes request, const crashlab_lab* lab, crashlab_sink sink) {
            return answer(sink, [&] { return Workflow::run(parse_object(view(request)), Lab(lab)); });
        }};
};

} // namespace crashlab
