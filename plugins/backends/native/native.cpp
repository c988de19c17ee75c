#include "launch.hpp"
#include "limits.hpp"
#include "refusal.hpp"

#include <crashlab/backend.hpp>
#include <crashlab/library.hpp>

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

class Box {
  public:
    Box(json::object specification, int inputs) {
        const auto& [identity, hierarchies] = this_machine();
        specification["spare_identity"] = identity.spare();
        launch_.emplace(launcher_of(specification), json::serialize(specification), inputs);
        // These are made while the launcher starts up.
        limits_.emplace(hierarchies, object_at(specification, "limits"),
                        flag_at(specification, "nested") && !identity.spare());
        launch_->start(identity, json::serialize(limits_->places()));
    }

    [[nodiscard]] json::object describe() const {
        auto enforcement = limits_->enforcement();
        enforcement["workspace"] = "tmpfs-size";
        return {{"id", unique_name()}, {"enforcement", std::move(enforcement)}};
    }

    Descriptor take_channel() { return launch_->take_channel(); }

    json::object remove() {
        launch_->end();
        const bool memory_exceeded = limits_->memory_exceeded();
        limits_->remove();
        return {{"memory_exceeded", memory_exceeded}};
    }

  private:
    // In this order, the processes end before their cgroups are removed.
    std::optional<Limits> limits_;
    std::optional<Launch> launch_;
};

struct Native {
    using Box = native::Box;
    static constexpr const char* options = nullptr;

    explicit Native(const json::object& /*options*/) {}

    static json::object describe() { return {{"description", "namespaces on this machine"}}; }

    static std::unique_ptr<Box> open(const json::object& specification, int inputs) {
        return std::make_unique<Box>(specification, inputs);
    }

    static json::object reclaim() { return {{"removed", to_array(Hierarchies::sweep())}}; }
};

} // namespace
} // namespace crashlab::native

CRASHLAB_PLUGIN(crashlab::BackendOf<crashlab::native::Native>);
