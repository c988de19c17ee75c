#include "fence.hpp"

#include "layout.hpp"
#include "manifest.hpp"

#include <sys/socket.h>

#include <crashlab/system.hpp>

namespace crashlab::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view probe_label = "crashlab/probe";
/// For the network plugin to act on a change of policy.
constexpr auto policy_patience = 15s;
/// One attempt could be lost by chance.
constexpr int failures_needed = 3;

bool requirement_holds(const json::object& requirement, const json::object& labels) {
    const auto key = text_at(requirement, "key");
    const auto test = text_at(requirement, "operator");
    const bool listed =
        labels.contains(key) && std::ranges::count(texts_at(requirement, "values"), text_at(labels, key)) > 0;
    return test == "In" || test == "NotIn" ? listed == (test == "In") : labels.contains(key) == (test == "Exists");
}

bool selects(const json::object& selector, const json::object& labels) {
    const auto is_there = [&](const auto& label) {
        return labels.contains(label.key()) && labels.at(label.key()) == label.value();
    };
    return std::ranges::all_of(object_at(selector, "matchLabels"), is_there) &&
           std::ranges::all_of(array_at(selector, "matchExpressions"),
                               [&](const json::value& item) { return requirement_holds(item.as_object(), labels); });
}

std::string address_of(const Pod& pod) {
    return text_at(object_at(pod.last_seen(), "status"), "podIP");
}

bool reaches(Pod& from, const Pod& to) {
    const auto line = address_of(to) + '\n';
    ::send(from.channel().get(), line.data(), line.size(), MSG_NOSIGNAL);
    return from.read_line() == std::string(1, layout::reached);
}

/// Two pods of the run, with policies that let them talk in spite of the run's own and of any that the namespace has.
class Probes {
  public:
    Probes(Cluster& cluster, const Run& run, const std::string& image, int interrupt)
        : api_(cluster.api), run_(run), id_(random_hex(8)), interrupt_(interrupt),
          listener_(cluster, manifest(image), {{"id", id_}, {"boxes", 2}}, interrupt),
          caller_(cluster, manifest(image), {{"id", id_}, {"boxes", 2}}, interrupt) {}

    void prove() {
        const auto ingress = allow("Ingress", "ingress", "from");
        const auto egress = allow("Egress", "egress", "to");
        start();
        if (!comes_true([&] { return reaches(caller_, listener_); })) {
            throw unsupported("network_policy_unproven",
                              "one pod cannot reach another even where a NetworkPolicy allows it, so the lab cannot "
                              "show that its own policy is what keeps an agent in");
        }
        api_.remove(Kind::policy, egress);
        int failures = 0;
        if (!comes_true(
                [&] { return (failures = reaches(caller_, listener_) ? 0 : failures + 1) == failures_needed; })) {
            throw unsupported("network_policy_not_enforced",
                              "this cluster does not enforce NetworkPolicies: a pod that is denied all egress reached "
                              "another. It needs a network plugin that does, such as Calico or Cilium");
        }
        if (!reaches(listener_, listener_)) {
            throw lost("the pod " + listener_.name() + " stopped listening");
        }
        listener_.dismiss();
        caller_.dismiss();
        api_.remove(Kind::policy, ingress);
    }

  private:
    [[nodiscard]] json::object manifest(const std::string& image) const {
        auto labels = run_.labels();
        labels[probe_label] = id_;
        return probe_manifest({labels, image, 2 * start_patience});
    }

    std::string allow(std::string_view type, const std::string& rules, std::string_view peers) {
        const json::object probes{{"podSelector", json::object{{"matchLabels", json::object{{probe_label, id_}}}}}};
        auto spec = probes;
        spec["policyTypes"] = json::array(1, json::string(type));
        spec[rules] = json::array(1, json::object{{peers, json::array(1, probes)}});
        return run_.add_policy(rules + "-" + id_, std::move(spec));
    }

    void start() {
        const auto cargo = Cargoes::for_probe();
        listener_.place();
        caller_.place();
        for (auto* pod : {&listener_, &caller_}) {
            pod->start(cargo);
            // This is how it learns where to listen.
            reaches(*pod, *pod);
        }
    }

    bool comes_true(const std::function<bool()>& test) const {
        for (const auto deadline = Clock::now() + policy_patience; !test(); std::this_thread::sleep_for(50ms)) {
            stop_if_interrupted(interrupt_);
            if (Clock::now() > deadline) {
                return false;
            }
        }
        return true;
    }

    const Api& api_;
    const Run& run_;
    std::string id_;
    int interrupt_;
    Pod listener_;
    Pod caller_;
};

} // namespace

void prove_fence(Cluster& cluster, const Run& run, const std::string& image, int interrupt) {
    require_fence(cluster.api, run, {{"metadata", json::object{{"labels", run.labels()}}}});
    Probes(cluster, run, image, interrupt).prove();
}

void require_fence(const Api& api, const Run& run, const json::object& pod) {
    bool fenced = false;
    for (const auto policies = api.list(Kind::policy); const auto& policy : array_at(policies, "items")) {
        const auto& spec = object_at(policy.as_object(), "spec");
        if (!selects(object_at(spec, "podSelector"), object_at(object_at(pod, "metadata"), "labels")) ||
            std::ranges::count(texts_at(spec, "policyTypes"), "Egress") == 0) {
            continue;
        }
        if (!array_at(spec, "egress").empty()) {
            throw unsupported("network_policy_allows_egress",
                              "the NetworkPolicy " + quote(name_of(policy)) +
                                  " allows egress to our pods; make it leave out those labelled "
                                  "app.kubernetes.io/managed-by=crashlab, or use another --namespace");
        }
        fenced = fenced || name_of(policy) == run.policy_name();
    }
    if (!fenced) {
        throw failure("network_policy_removed", "the run's NetworkPolicy " + run.policy_name() + " has been removed");
    }
}

} // namespace crashlab::kubernetes
