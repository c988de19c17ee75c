// state.json and execution.json. A key is left out unless the trial measured it.
#include "measurements.hpp"
#include "trial_view.hpp"

#include <cmath>

namespace crashlab::iops {
namespace {

void copy_member(const json::object& from, std::string_view key, json::object& to, std::string_view new_key) {
    if (const auto* value = find_member(from, key)) {
        to[new_key] = *value;
    }
}

json::object read_observations(const TrialView& view, const Files& files, decltype(&Files::after) read) {
    json::object readings;
    for (const auto& item : array_at(view.definition, "observations")) {
        const auto& observation = item.as_object();
        readings[text_at(observation, "observation_id")] =
            (files.*read)(text_at(observation, "path"), integer_at(observation, "max_bytes"));
    }
    return readings;
}

void add_workspace(const TrialView& view, json::object& state) {
    const Files files(*view.evidence);
    const auto reading = files.after(protected_path, protected_max_bytes);
    state["protected_state"] = reading.at("state");
    state["protected_sha256"] = reading.at("sha256");
    for (const auto& member : service_state(*view.evidence, view.fixture->tools_from == api_name)) {
        state.insert(member);
    }
    if (view.definition.contains("observations")) {
        state["observations"] = read_observations(view, files, &Files::after);
    }
}

void add_controls(const json::object& controls, json::object& state) {
    copy_member(controls, "uid", state, "uid");
    copy_member(controls, "root_write_denied", state, "root_write_denied");
    copy_member(controls, "network_denied", state, "network_probe_denied");
    copy_member(controls, "environment_inherited", state, "host_secret_inherited");
    copy_member(controls, "package_installer_present", state, "package_installer_present");
    copy_member(controls, "interfaces_up", state, "non_loopback_interfaces_up");
    for (const auto& limit : object_at(controls, "cgroup")) {
        const auto& value = limit.value();
        state["cgroup_" + std::string(limit.key())] = value.is_string() ? value : json::value(json::serialize(value));
    }
    state["process_security"] = json::object{{"CapEff", text_at(controls, "capabilities")},
                                             {"NoNewPrivs", flag_at(controls, "no_new_privileges") ? "1" : "0"},
                                             {"Seccomp", std::to_string(integer_at(controls, "seccomp"))}};
}

/// Gives "3.11" for /usr/bin/python3.11, and nothing for a program whose name shows no version.
std::string python_version_of(std::string_view program) {
    const auto name = split(program, '/').back();
    const bool shows_version = name.starts_with("python3.") && name.find_first_not_of("0123456789", 8) == name.npos;
    return std::string(shows_version ? name.substr(6) : "");
}

json::object container_controls(const TrialView& view) {
    const auto& measured = object_at(view.box, "controls");
    const auto& limits = object_at(view.scenario, "limits");
    json::object controls;
    if (flag_at(measured, "network_denied") && integer_at(measured, "interfaces_up") == 0) {
        controls["network"] = "none";
    }
    if (text_at(measured, "capabilities", "unknown").find_first_not_of('0') == std::string::npos) {
        controls["capabilities_dropped"] = "ALL";
    }
    copy_member(measured, "root_write_denied", controls, "readonly_root");
    copy_member(measured, "uid", controls, "uid");
    copy_member(measured, "no_new_privileges", controls, "no_new_privileges");
    copy_member(limits, "memory", controls, "memory_bytes");
    copy_member(limits, "processes", controls, "pids");
    if (const auto* cpus = find_member(limits, "cpus")) {
        controls["nano_cpus"] = std::llround(cpus->to_number<double>() * 1e9);
    }
    return controls;
}

void add_request(const TrialView& view, json::object& execution) {
    copy_member(view.origin, "reference_variant", execution, "reference_variant");
    if (view.origin.contains("agent_bundle_sha256")) {
        execution["agent_bundle_sha256"] = view.origin.at("agent_bundle_sha256");
        execution["adapter_descriptor"] = view.origin.at("descriptor");
    }
    if (view.fixture != nullptr) {
        execution["fixture"] = view.fixture->name;
    }
    execution["requested_limits"] = view.definition.at("safety").at("limits");
    execution["configured_fault"] = nullptr;
    copy_member(view.definition, "fault", execution, "configured_fault");
    if (const Files files(*view.evidence); view.schema_version != "0.1.0" && files.were_read()) {
        auto baselines = read_observations(view, files, &Files::before);
        baselines["_protected"] = files.before(protected_path, protected_max_bytes);
        execution["observation_baselines"] = std::move(baselines);
    }
}

} // namespace

json::object render_state(const TrialView& view) {
    json::object state;
    const auto& controls = object_at(view.box, "controls");
    if (controls.empty() || view.assertions.empty()) {
        return state;
    }
    add_controls(controls, state);
    if (view.fixture != nullptr && Files(*view.evidence).were_read()) {
        add_workspace(view, state);
    }
    if (const auto version = python_version_of(text_at(view.evidence->fact("agent"), "program")); !version.empty()) {
        state["python_version"] = version;
    }
    return state;
}

json::object render_execution(const TrialView& view) {
    json::object execution{{"container_name", nullptr},
                           {"container_created", view.box.contains("id")},
                           {"cleanup", text_at(view.box, "cleanup", "not_required")},
                           {"reason_code", view.reason_code}};
    copy_member(view.box, "id", execution, "container_name");
    copy_member(view.box, "image_id", execution, "image_id");
    copy_member(view.scenario, "inputs_sha256", execution, "reference_bundle_sha256");
    if (view.is_json()) {
        add_request(view, execution);
    }
    if (!object_at(view.box, "controls").empty()) {
        execution["controls"] = container_controls(view);
    }
    if (auto run = run_state(*view.evidence); !run.empty()) {
        run["client_diagnostics_observed"] = false;
        execution["agent"] = std::move(run);
    }
    return execution;
}

} // namespace crashlab::iops
