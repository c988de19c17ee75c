#include "launch.hpp"
#include "limits.hpp"
#include "refusal.hpp"

#include <crashlab/backend.hpp>
#include <crashlab/library.hpp>
#include <map>
#include <mutex>

namespace crashlab::native {
namespace {

/// What is found out once and holds for every box of a run.
struct Machine {
    Identity identity;
    Hierarchies hierarchies;
};

const Machine& this_machine() {
    require_recent_kernel();
    static const Machine machine;
    return machine;
}

/// A program that has this backend linked into it says where the launcher is.
std::string launcher_of(const json::object& specification) {
    return specification.contains("launcher") ? text_at(specification, "launcher")
                                              : bundled_program("crashlab-launcher");
}

/// The PID 1 of each open template, by the id of its box.
class Templates {
  public:
    void add(const std::string& id, pid_t process) {
        const std::scoped_lock lock(mutex_);
        processes_[id] = process;
    }

    void forget(const std::string& id) {
        const std::scoped_lock lock(mutex_);
        processes_.erase(id);
    }

    pid_t process_of(const std::string& id) {
        const std::scoped_lock lock(mutex_);
        return processes_.at(id);
    }

  private:
    std::mutex mutex_;
    std::map<std::string, pid_t> processes_;
};

class Box {
  public:
    Box(json::object specification, int inputs, Templates& templates) : templates_(templates) {
        const auto& [identity, hierarchies] = this_machine();
        specification["spare_identity"] = identity.spare();
        const auto origin = text_at(specification, "fork_of");
        specification["template_process"] = origin.empty() ? 0 : templates.process_of(origin);
        launch_.emplace(launcher_of(specification), json::serialize(specification), inputs);
        // These are made while the launcher starts up.
        limits_.emplace(hierarchies, object_at(specification, "limits"),
                        flag_at(specification, "nested") && !identity.spare());
        launch_->start(origin.empty() ? &identity : nullptr, json::serialize(limits_->places()));
        if (flag_at(specification, "template")) {
            templates.add(id_, launch_->template_process());
        }
    }

    [[nodiscard]] json::object describe() const {
        auto enforcement = limits_->enforcement();
        enforcement["workspace"] = "tmpfs-size";
        return {{"id", id_}, {"enforcement", std::move(enforcement)}};
    }

    Descriptor take_channel() { return launch_->take_channel(); }

    json::object remove() {
        templates_.forget(id_);
        launch_->end();
        const bool memory_exceeded = limits_->memory_exceeded();
        limits_->remove();
        return {{"memory_exceeded", memory_exceeded}};
    }

  private:
    Templates& templates_;
    std::string id_ = unique_name();
    // In this order, the processes end before their cgroups are removed.
    std::optional<Limits> limits_;
    std::optional<Launch> launch_;
};

struct Native {
    using Box = native::Box;
    static constexpr const char* options = nullptr;

    explicit Native(const json::object& /*options*/) {}

    static json::object describe() { return {{"description", "namespaces on this machine"}, {"templates", true}}; }

    std::unique_ptr<Box> open(const json::object& specification, int inputs) {
        return std::make_unique<Box>(specification, inputs, templates);
    }

    static json::object reclaim() { return {{"removed", to_array(Hierarchies::sweep())}}; }

    Templates templates;
};

} // namespace
} // namespace crashlab::native

CRASHLAB_PLUGIN(crashlab::BackendOf<crashlab::native::Native>);
