#include "manifest.hpp"

#include "layout.hpp"

#include <cmath>
#include <crashlab/box_layout.hpp>
#include <crashlab/system.hpp>

namespace crashlab::kubernetes {
namespace {

#ifdef __aarch64__
constexpr const char* architecture = "arm64";
#else
constexpr const char* architecture = "amd64";
#endif

constexpr std::int64_t mebibyte = 1 << 20;
/// Unpacking needs more than the smallest boxes are allowed.
constexpr std::int64_t least_helper_memory = 64 * mebibyte;

/// With no grace at all, the API server would forget a pod without waiting to hear that it has ended.
constexpr const char* pod_template = R"({
    "apiVersion": "v1", "kind": "Pod",
    "metadata": {"annotations": {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled",
                                 "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}},
    "spec": {
        "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false, "enableServiceLinks": false, "dnsPolicy": "None",
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"},
            "sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]},
        "volumes": [{"name": "stage", "emptyDir": {}}]}})";

constexpr const char* container_template = R"({
    "imagePullPolicy": "IfNotPresent", "workingDir": "/", "terminationMessagePolicy": "FallbackToLogsOnError",
    "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                        "capabilities": {"drop": ["ALL"]}},
    "volumeMounts": []})";

json::object resources(std::int64_t memory, std::int64_t cpu_limit, std::int64_t cpu_request) {
    const auto amounts = [&](std::int64_t millicores) {
        return json::object{{"memory", std::to_string(memory)}, {"cpu", std::to_string(millicores) + "m"}};
    };
    return {{"limits", amounts(cpu_limit)}, {"requests", amounts(std::min(cpu_request, cpu_limit))}};
}

json::object bare_pod(const PodSettings& settings) {
    auto pod = parse_object(pod_template);
    auto& metadata = pod["metadata"].as_object();
    metadata["name"] = "crashlab-" + random_hex(16);
    metadata["labels"] = settings.labels;
    auto& spec = pod["spec"].as_object();
    spec["activeDeadlineSeconds"] = settings.deadline.count();
    spec["hostname"] = std::string_view(box::hostname);
    spec["dnsConfig"] = json::object{{"nameservers", json::array(1, json::string(box::resolver))}};
    spec["nodeSelector"] =
        json::object{{"kubernetes.io/os", "linux"}, {"kubernetes.io/arch", std::string_view(architecture)}};
    return pod;
}

json::object container(std::string_view name, const PodSettings& settings, const std::vector<std::string>& command,
                       json::object amounts) {
    auto made = parse_object(container_template);
    made["name"] = name;
    made["image"] = settings.image;
    made["command"] = to_array(command);
    made["resources"] = std::move(amounts);
    return made;
}

json::object& mount(json::object& holder, const std::string& volume, const std::string& path) {
    auto& mounts = holder["volumeMounts"].as_array();
    return mounts.emplace_back(json::object{{"name", volume}, {"mountPath", path}}).as_object();
}

/// `role` is what our program does once it has been unpacked.
json::object unpacker(const PodSettings& settings, const std::string& role, json::object amounts) {
    const std::string stage = layout::stage;
    const auto script = "tar -xf - -C " + stage + " && exec " + stage + layout::program + " " + role;
    auto made = container(unpacker_name, settings, {"sh", "-c", script}, std::move(amounts));
    made["stdin"] = true;
    made["stdinOnce"] = true;
    mount(made, "stage", stage);
    return made;
}

} // namespace

json::object box_manifest(const PodSettings& settings, const json::object& limits, std::int64_t cpu_request,
                          const Cargo& cargo) {
    const auto memory = integer_at(limits, "memory");
    const auto cpus = std::max<std::int64_t>(std::llround(limits.at("cpus").to_number<double>() * 1000), 1);
    auto pod = bare_pod(settings);
    auto& spec = pod["spec"].as_object();
    auto first = unpacker(settings, "settle", resources(std::max(memory, least_helper_memory), cpus, cpu_request));
    auto main = container(box_name, settings, {layout::program, "serve"}, resources(memory, cpus, cpu_request));
    main["terminationMessagePath"] = std::string_view(layout::termination_log);
    for (const auto& path : cargo.mount_points) {
        auto& part = mount(main, "stage", path);
        part["subPath"] = path.substr(1);
        part["readOnly"] = true;
    }
    const json::object in_memory{{"medium", "Memory"}, {"sizeLimit", std::to_string(integer_at(limits, "workspace"))}};
    for (std::size_t index = 0; index < box::writable_places.size(); ++index) {
        const auto volume = std::string(writable_volume) + std::to_string(index);
        spec["volumes"].as_array().push_back(json::object{{"name", volume}, {"emptyDir", in_memory}});
        mount(first, volume, layout::volume_prefix + std::to_string(index));
        mount(main, volume, box::writable_places.at(index))["subPath"] = std::string_view(layout::owned_part);
    }
    spec["initContainers"] = json::array(1, first);
    spec["containers"] = json::array(1, main);
    return pod;
}

json::object probe_manifest(const PodSettings& settings) {
    constexpr std::int64_t cpu_limit = 500;
    constexpr std::int64_t cpu_request = 100;
    auto pod = bare_pod(settings);
    pod["spec"].as_object()["containers"] =
        json::array(1, unpacker(settings, "probe", resources(least_helper_memory, cpu_limit, cpu_request)));
    return pod;
}

std::vector<std::string> check_admitted(const json::object& manifest, const json::object& admitted) {
    const auto refuse = [](const std::string& part) {
        throw unsupported("box_unavailable", "the cluster's admission changed the pod's " + part +
                                                 "; have its webhooks leave out this namespace, or use another");
    };
    const auto& spec = object_at(admitted, "spec");
    for (const auto* part : {"initContainers", "containers", "volumes"}) {
        if (array_at(spec, part).size() != array_at(object_at(manifest, "spec"), part).size()) {
            refuse(part);
        }
    }
    for (const auto* flag : {"hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace"}) {
        if (flag_at(spec, flag)) {
            refuse(flag);
        }
    }
    for (const auto& label : object_at(object_at(manifest, "metadata"), "labels")) {
        if (text_at(object_at(object_at(admitted, "metadata"), "labels"), label.key()) != text_of(label.value())) {
            refuse("labels");
        }
    }
    const auto& main = array_at(spec, "containers").at(0).as_object();
    if (main.contains("envFrom")) {
        refuse("envFrom");
    }
    std::vector<std::string> added;
    for (const auto& variable : array_at(main, "env")) {
        added.push_back(text_at(variable.as_object(), "name"));
    }
    return added;
}

} // namespace crashlab::kubernetes
