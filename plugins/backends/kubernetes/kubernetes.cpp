#include "fence.hpp"
#include "manifest.hpp"

#include <sys/resource.h>

#include <crashlab/backend.hpp>
#include <crashlab/text.hpp>

namespace crashlab::kubernetes {
namespace {

constexpr std::int64_t default_jobs = 16;
constexpr std::int64_t default_cpu_request = 500;
constexpr std::int64_t default_room_timeout = 600;

/// Each box takes three descriptors, and each trial a few more. The usual soft limit is 1,024.
void allow_many_descriptors() {
    rlimit limit{};
    checked(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
    limit.rlim_cur = limit.rlim_max;
    checked(::setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

std::int64_t count_at(const json::object& options, const std::string& name, std::int64_t fallback) {
    constexpr std::int64_t most = 1'000'000;
    const auto value = integer_at(options, name, fallback);
    if (value < 1 || value > most) {
        throw failure("invalid_option", "--" + name + " must be from 1 to " + std::to_string(most));
    }
    return value;
}

class Provider {
  public:
    static constexpr const char* options = R"([
        {"name": "context", "type": "text", "help": "The kubeconfig's context [the current one]"},
        {"name": "namespace", "type": "text", "help": "Where to make pods [the context's]"},
        {"name": "cpu-request", "type": "integer", "help": "Millicores to reserve for each pod [500]"},
        {"name": "room-timeout", "type": "integer", "help": "Seconds to wait for room while no trial runs [600]"}])";

    class Box {
      public:
        Box(Cluster& cluster, json::object manifest, const json::object& specification)
            : image_(text_at(specification, "image")),
              pod_(cluster, std::move(manifest), object_at(specification, "trial"), interrupt_of(specification)) {}

        [[nodiscard]] json::object describe() const {
            return {{"id", pod_.name()},
                    {"image", image_},
                    {"node", text_at(object_at(pod_.last_seen(), "spec"), "nodeName")},
                    {"env", pod_.variables()},
                    {"enforcement", json::object{{"memory", "pod-limit"},
                                                 {"cpus", "pod-limit"},
                                                 {"workspace", "empty-dir-size"},
                                                 {"network", "network-policy"}}}};
        }
        Descriptor take_channel() { return std::move(pod_.channel()); }
        json::object remove() { return pod_.close(); }
        Pod& pod() { return pod_; }

      private:
        std::string image_;
        Pod pod_;
    };

    explicit Provider(const json::object& values)
        : cpu_request_(count_at(values, "cpu-request", default_cpu_request)),
          room_patience_(count_at(values, "room-timeout", default_room_timeout)), api_(values) {
        static_cast<void>(api_.now());
        allow_many_descriptors();
    }

    [[nodiscard]] json::object describe() const {
        return {{"description", "the namespace " + api_.proxy().name_space() + " at " + api_.proxy().server()},
                {"remote", true},
                {"jobs", default_jobs}};
    }

    std::unique_ptr<Box> open(const json::object& specification, int inputs) {
        const auto image = text_at(specification, "image");
        if (image.empty()) {
            throw unsupported("box_unavailable", "a pod needs an image; give --image, or `image` in [agent]");
        }
        if (flag_at(specification, "nested")) {
            throw unsupported("box_unavailable", "a restricted pod cannot hold another sandbox, as `nested` asks");
        }
        const auto cargo = cargoes_.for_box(specification, inputs);
        begin(image, interrupt_of(specification));
        const PodSettings settings{run_->labels(), image, deadline_for(specification)};
        auto box = std::make_unique<Box>(
            *cluster_, box_manifest(settings, object_at(specification, "limits"), cpu_request_, *cargo), specification);
        box->pod().place();
        box->pod().start(*cargo, inputs);
        if (const auto volumes = box->pod().stray_volumes(); !volumes.empty()) {
            throw unsupported("box_unavailable", "the image's volume " + quote(volumes.front()) +
                                                     " would be writable, with no limit; use an image without it");
        }
        require_fence(api_, *run_, box->pod().last_seen());
        return box;
    }

    /// Nodes pull for themselves, which the box that the host then makes has one do.
    static json::object prepare(const json::object& request) {
        if (request.contains("dockerfile")) {
            throw unsupported("box_unavailable", "a cluster builds no image; push one to a registry, and give --image");
        }
        const auto image = text_at(request, "image");
        return {{"image", image}, {"base_image", image}};
    }

    json::object reclaim() { return reclaim_dead_runs(api_); }

  private:
    static int interrupt_of(const json::object& specification) {
        return static_cast<int>(integer_at(specification, "interrupt", -1));
    }

    /// A trial's first box may have to wait for the others.
    [[nodiscard]] std::chrono::seconds deadline_for(const json::object& specification) const {
        const auto others = integer_at(object_at(specification, "trial"), "boxes", 1) - 1;
        const std::chrono::milliseconds life(integer_at(specification, "timeout_ms"));
        return std::chrono::ceil<std::chrono::seconds>(life) + start_patience +
               others * (room_patience_ + start_patience);
    }

    /// Makes the run's policy and proves it, once. Nothing is made until there is a box to make.
    void begin(const std::string& image, int interrupt) {
        const std::scoped_lock lock(mutex_);
        if (proven_) {
            return;
        }
        if (const auto refusal = refusals_.find(image); refusal != refusals_.end()) {
            throw refusal->second;
        }
        try {
            if (!run_) {
                run_.emplace(api_);
                cluster_.emplace(api_, run_->label_selector(), room_patience_);
            }
            prove_fence(*cluster_, *run_, image, interrupt);
            proven_ = true;
        } catch (const Problem& problem) {
            if (problem.code != "box_lost" || ++probes_lost_ > 2) {
                refusals_.emplace(image, problem);
            }
            throw;
        }
    }

    std::int64_t cpu_request_;
    std::chrono::seconds room_patience_;
    Api api_;
    Cargoes cargoes_;
    std::mutex mutex_;
    std::optional<Run> run_;
    std::optional<Cluster> cluster_;
    bool proven_ = false;
    int probes_lost_ = 0;
    /// By image, so that a thousand trials do not each repeat a check that has failed.
    std::map<std::string, Problem> refusals_;
};

} // namespace
} // namespace crashlab::kubernetes

CRASHLAB_PLUGIN(crashlab::BackendOf<crashlab::kubernetes::Provider>);
