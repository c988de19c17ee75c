#include "core/trial/box.hpp"

#include "core/base/interrupt.hpp"
#include "core/loader/calls.hpp"

namespace crashlab {
namespace {

constexpr std::int64_t put_size = std::int64_t{256} << 10U;

json::object box_limits(const Plan& plan) {
    json::object limits{{"memory", plan.limits.memory},
                        {"workspace", plan.limits.workspace},
                        {"processes", plan.limits.processes},
                        {"cpus", plan.limits.cpus}};
    for (const auto* key : {"open_files", "file_size"}) {
        if (const auto* value = plan.options.if_contains(key)) {
            limits[key] = *value;
        }
    }
    return limits;
}

/// No box of a working trial lasts longer.
std::chrono::milliseconds longest_life(const Plan& plan) {
    // For filling the boxes and taking the readings.
    auto life = plan.limits.timeout + std::chrono::minutes(10);
    for (const auto& fixture : plan.fixtures) {
        life += fixture.service ? fixture.service->start_timeout : std::chrono::milliseconds();
    }
    return life;
}

/// An engine or a cluster is not taken at its word.
void require_cgroup_limits(const json::object& limits, const json::object& enforcement, const json::object& seen) {
    for (const auto& [limit, setting] : {std::pair("memory", "memory_max"), std::pair("processes", "pids_max")}) {
        const auto held = text_at(seen, setting, "unseen");
        const auto number = std::strtoll(held.c_str(), nullptr, 10);
        const auto how = text_at(enforcement, limit);
        if ((how == "engine-cgroup" || how == "pod-limit") && (number <= 0 || number > integer_at(limits, limit))) {
            throw failure("observed_cgroup_limits_mismatch",
                          std::string("the container's limit on ") + limit + " is " + quote(held));
        }
    }
}

/// Tells a backend which boxes are of no use without one another. They share a loop.
json::object describe_trial(const Loop& loop, const Plan& plan) {
    const auto services =
        std::ranges::count_if(plan.fixtures, [](const auto& fixture) { return fixture.service.has_value(); });
    return {{"id", std::to_string(reinterpret_cast<std::uintptr_t>(&loop))},
            {"boxes", (flag_at(plan.options, "no_agent") ? 0 : 1) + services + (plan.driver ? 1 : 0)}};
}

std::string seed_path(const json::object& entry) {
    return "/.crashlab/seed/" + text_at(entry, "path");
}

/// A backend that keeps `files` by content is given a large workspace that way, for the supervisor to copy.
json::array seed_files(const Inputs& inputs, Backend& backend) {
    constexpr std::int64_t least_bytes = 64 << 10U;
    std::int64_t bytes = 0;
    for (const auto& entry : inputs.workspace()) {
        bytes += integer_at(entry.as_object(), "size");
    }
    json::array files;
    if (bytes < least_bytes || backend.named().empty() || !flag_at(backend.connect(), "keeps_files")) {
        return files;
    }
    for (const auto& item : inputs.workspace()) {
        if (const auto& entry = item.as_object(); entry.contains("size")) {
            files.push_back(
                json::object{{"path", seed_path(entry)}, {"offset", entry.at("offset")}, {"size", entry.at("size")}});
        }
    }
    return files;
}

} // namespace

std::vector<std::string> find_weak_controls(const json::object& controls, const json::object& enforcement) {
    static const json::object promised{{"uid", 65532},
                                       {"gid", 65532},
                                       {"capabilities", "0000000000000000"},
                                       {"no_new_privileges", true},
                                       {"seccomp", 2},
                                       {"root_write_denied", true},
                                       {"network_denied", true},
                                       {"interfaces_up", 0},
                                       {"environment_inherited", false}};
    // A pod must have an interface. The supervisor then refuses outside addresses itself, with the policy behind it.
    const bool fenced = text_at(enforcement, "network") == "network-policy";
    std::vector<std::string> weak;
    for (const auto& control : promised) {
        const auto* measured = controls.if_contains(control.key());
        const bool excused = fenced && (control.key() == "network_denied" || control.key() == "interfaces_up");
        if (measured == nullptr || (*measured != control.value() && !excused)) {
            weak.push_back(std::string(control.key()) + " is " +
                           (measured != nullptr ? json::serialize(*measured) : "unmeasured"));
        }
    }
    return weak;
}

std::string limit_in(const Frame& frame) {
    return text_at(frame.fields, "limit") == "processes" ? "processes" : "memory";
}

Box::Box(Loop& loop, Backend& backend, const Plan& plan, const Launch& launch, const Inputs& inputs,
         const json::object& extras)
    : plan_(plan), inputs_(inputs) {
    json::object specification{{"supervisor", supervisor_path().string()},
                               {"limits", box_limits(plan)},
                               {"timeout_ms", longest_life(plan).count()},
                               {"trial", describe_trial(loop, plan)},
                               {"interrupt", interrupt_descriptor()},
                               {"nested", launch.nested},
                               {"files", inputs.files()},
                               {"mounts", launch.mounts}};
    specification.insert(extras.begin(), extras.end());
    if (!launch.image.empty()) {
        specification["image"] = launch.image;
    }
    for (auto& seed : seed_files(inputs, backend)) {
        specification["files"].as_array().push_back(std::move(seed));
        seeded_ = true;
    }
    auto opened = backend.open(std::move(specification), inputs.descriptor());
    backend_ = opened.plugin;
    handle_ = opened.handle;
    try {
        channel_ = std::make_unique<Channel>(loop, std::move(opened.channel));
        record_ = read_answer("box", *backend_.entry, opened.description).as_object();
        // They may hold secrets, so they stay out of the evidence.
        image_variables_ = object_at(record_, "env");
        record_.erase("env");
    } catch (...) {
        remove();
        throw;
    }
    record_["backend"] = backend_.entry->id;
    record_["nested"] = launch.nested;
}

void Box::set_up() {
    auto enforcement = object_at(record_, "enforcement");
    json::array left_over;
    for (const auto* limit : {"memory", "processes", "cpus"}) {
        if (!enforcement.contains(limit)) {
            left_over.emplace_back(limit);
        }
    }
    const auto measured = channel_->call(Op::setup, {{"limits", box_limits(plan_)},
                                                     {"enforce", left_over},
                                                     {"nested", record_.at("nested")},
                                                     {"env", image_variables_}});
    for (const auto& held : object_at(measured, "enforcement")) {
        enforcement.emplace(held.key(), held.value());
    }
    enforcement["time"] = "lab-timer";
    enforcement["output"] = "lab-count";
    auto weak = find_weak_controls(object_at(measured, "controls"), object_at(record_, "enforcement"));
    for (const auto* limit : {"memory", "processes", "cpus", "workspace"}) {
        if (!enforcement.contains(limit)) {
            weak.push_back(std::string("nothing holds the limit on ") + limit);
        }
    }
    record_["enforcement"] = std::move(enforcement);
    record_["controls"] = object_at(measured, "controls");
    if (!weak.empty()) {
        throw failure("observed_guest_controls_mismatch", "the box is weaker than it must be: " + join(weak, ", "));
    }
    require_cgroup_limits(box_limits(plan_), object_at(record_, "enforcement"),
                          object_at(object_at(measured, "controls"), "cgroup"));
    for (const auto& entry : inputs_.workspace()) {
        put_entry(entry.as_object());
    }
}

void Box::put_entry(const json::object& entry) {
    auto fields = entry;
    fields.erase("offset");
    fields.erase("size");
    const auto size = seeded_ ? 0 : integer_at(entry, "size");
    if (seeded_ && entry.contains("size")) {
        fields["copy"] = seed_path(entry);
    }
    for (std::int64_t sent = 0; sent == 0 || sent < size; sent += put_size) {
        channel_->post(Op::put, fields,
                       inputs_.read(integer_at(entry, "offset") + sent, std::min(put_size, size - sent)));
        channel_->throttle();
        fields["append"] = true;
    }
}

void Box::put_file(std::string_view path, std::string_view content) {
    // The agent may have filled the disk or locked the directory, which is no failure of the lab.
    const auto ignore_answer = [this](const Frame& frame) { channel_->forget(frame.id); };
    for (std::size_t sent = 0; sent == 0 || sent < content.size(); sent += put_size) {
        channel_->open(Op::put, {{"path", path}, {"append", sent > 0}}, ignore_answer, content.substr(sent, put_size));
    }
}

void Box::put_required_file(std::string_view path, std::string_view content) {
    for (std::size_t sent = 0; sent == 0 || sent < content.size(); sent += put_size) {
        channel_->post(Op::put, {{"path", path}, {"append", sent > 0}}, content.substr(sent, put_size));
        channel_->throttle();
    }
}

void Box::remove() noexcept {
    if (handle_ == nullptr) {
        return;
    }
    channel_.reset();
    try {
        const auto ending = ask_for("removal", *backend_.entry, backend_->close, std::exchange(handle_, nullptr));
        exceeded_ = flag_at(ending, "memory_exceeded")      ? "memory"
                    : flag_at(ending, "workspace_exceeded") ? "workspace"
                                                            : "";
        if (const auto cause = text_at(ending, "lost"); !cause.empty()) {
            loss_.emplace(CRASHLAB_FAILED, text_at(ending, "code", "box_lost"), cause);
            if (flag_at(ending, "out_of_reach")) {
                throw BoxLost(*loss_);
            }
        }
        record_["cleanup"] = "confirmed";
    } catch (const std::exception& error) {
        record_["cleanup"] = "failed";
        record_["cleanup_problem"] = to_utf8(error.what());
    }
}

} // namespace crashlab
