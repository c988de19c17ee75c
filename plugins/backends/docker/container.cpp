#include "container.hpp"

#include "labels.hpp"

#include <cmath>
#include <crashlab/host.hpp>

namespace crashlab::docker {
namespace {

/// The runtime's own threads count until the supervisor has replaced it.
constexpr std::int64_t processes_to_start = 32;
constexpr std::int64_t least_cpu_quota = 1000;

} // namespace

Container::Container(const Engine& engine, BaseImage base, const json::object& specification)
    : engine_(engine), base_(std::move(base)) {
    const auto& limits = object_at(specification, "limits");
    processes_ = integer_at(limits, "processes");
    const std::int64_t quota = std::llround(limits.at("cpus").to_number<double>() * cpu_period);
    plan_ = {.labels = labels::for_container(std::chrono::milliseconds(integer_at(specification, "timeout_ms"))),
             .memory = integer_at(limits, "memory"),
             .workspace = integer_at(limits, "workspace"),
             .processes = std::max(processes_, processes_to_start),
             .cpu_quota = engine.limits_cpus() ? std::max(quota, least_cpu_quota) : 0};
    name_ = text_at(plan_.labels, labels::name);
    path_ = "/containers/" + name_;
}

Container::~Container() {
    try {
        if (may_exist_) {
            engine_.remove_container(name_);
        }
    } catch (const std::exception& error) {
        log(CRASHLAB_LOG_WARNING, "the container " + name_ + " may be left for `crashlab gc`: " + error.what());
    }
}

bool Container::create(const std::string& image) {
    plan_.image = image;
    may_exist_ = true;
    if (engine_.is_podman()) {
        // Podman's status does not tell a missing image from other failures.
        return inspect_image(engine_, image) && engine_.post("/libpod/containers/create", podman_settings(plan_)).ok();
    }
    return engine_.post("/containers/create?name=" + name_, docker_settings(plan_), {not_found}).ok();
}

void Container::start() {
    const auto made = engine_.get(path_ + "/json").as_object();
    if (const auto weak = find_weaknesses(made, plan_); !weak.empty()) {
        throw failure("container_controls_mismatch",
                      "the engine would run a weaker container than it was asked for: " + join(weak, ", "));
    }
    has_cpu_quota_ = integer_at(object_at(made, "HostConfig"), "CpuQuota") > 0;
    attachment_.emplace(engine_, name_);
    engine_.call({"POST", path_ + "/start"});
    if (processes_ < plan_.processes && engine_.is_podman()) {
        engine_.post("/libpod" + path_ + "/update", {{"pids", json::object{{"limit", processes_}}}});
    } else if (processes_ < plan_.processes) {
        engine_.post(path_ + "/update", {{"PidsLimit", processes_}});
    }
}

json::object Container::describe() const {
    json::object enforcement{{"memory", "engine-cgroup"}, {"processes", "engine-cgroup"}, {"workspace", "tmpfs-size"}};
    if (has_cpu_quota_) {
        enforcement["cpus"] = "engine-cgroup";
    }
    return {{"id", name_},
            {"image", base_.reference},
            {"image_id", base_.id},
            {"enforcement", enforcement},
            {"env", base_.variables}};
}

json::object Container::ask_how_it_ended() const {
    try {
        engine_.call({.method = "POST", .target = path_ + "/wait", .patience = std::chrono::seconds(10)});
        return object_at(engine_.get(path_ + "/json").as_object(), "State");
    } catch (const Problem&) {
        // Someone has removed it, or removal is about to say what is wrong.
        return {};
    }
}

json::object Container::remove() {
    // While it lives, the supervisor reports the kernel's kills itself.
    const auto ending = attachment_->ended() ? ask_how_it_ended() : json::object();
    may_exist_ = false;
    engine_.remove_container(name_);
    attachment_->close();
    if (!attachment_->errors().empty()) {
        log(CRASHLAB_LOG_WARNING, "the container said " + quote(attachment_->errors(), attachment_->errors().size()));
    }
    return {{"memory_exceeded", flag_at(ending, "OOMKilled")}};
}

} // namespace crashlab::docker
