#include <crashlab/abi/live.h>

#include "core/conformance/checks.hpp"
#include "core/gateway/fixture_instance.hpp"
#include "core/scenario/project.hpp"
#include "core/trial/loop.hpp"

namespace crashlab::conformance {
namespace {

struct Outcome {
    int status = 0;
    std::size_t effects = 0;

    bool operator==(const Outcome&) const = default;
};

std::string describe(const HttpRequest& request) {
    return quote(request.method + " " + request.target, 60) +
           (request.body.empty() ? "" : " with the body " + quote(request.body, 30));
}

/// One instance, driven as a trial would drive it.
class Bench {
  public:
    Bench(const Subject& subject, const json::object& plan)
        : plan_{"sample",
                {&subject.plugin, &subject.table<crashlab_fixture>(CRASHLAB_FIXTURE)},
                json::serialize(object_at(plan, "config"))},
          instance_(plan_, loop_, [](auto /*path*/, auto /*content*/) {}, {}) {}

    json::object name(const HttpRequest& request) {
        return about(request, [&] { return instance_.name_point(request); });
    }

    /// With a status, has it refused.
    Outcome send(const HttpRequest& request, int status = 0) {
        name(request);
        return about(request, [&] {
            outcome_ = {};
            ReplyTarget target{.on_effect = [this](const json::value& /*data*/) { ++outcome_.effects; },
                               .on_end = [this](const HttpResponse& reply) { outcome_.status = reply.status; }};
            status == 0 ? instance_.handle(request, std::move(target))
                        : instance_.refuse(request, status, std::move(target));
            if (!settles_within(std::chrono::milliseconds(100))) {
                instance_.cancel_replies();
                require(settles_within(std::chrono::seconds(2)), "the reply was never ended, even once cancelled");
            }
            return outcome_;
        });
    }

    json::object close() { return instance_.close(); }

  private:
    bool settles_within(std::chrono::milliseconds time) {
        return loop_.run_until([this] { return !instance_.busy(); }, Loop::Clock::now() + time);
    }

    template <typename Work>
    static auto about(const HttpRequest& request, Work work) -> decltype(work()) {
        try {
            return work();
        } catch (const std::exception& error) {
            throw std::runtime_error("on " + describe(request) + ": " + error.what());
        }
    }

    FixturePlan plan_;
    Loop loop_;
    Outcome outcome_;
    FixtureInstance instance_;
};

/// One for each route and tool that it declares, and a few that it does not.
std::vector<HttpRequest> requests_for(const json::object& plan) {
    constexpr std::size_t most = 50;
    std::vector<HttpRequest> requests;
    const auto add = [&](const std::string& method, const std::string& target) {
        if (requests.size() < most) {
            requests.push_back(
                {method, "sample.test", target, {{"Content-Type", "application/json"}}, method == "GET" ? "" : "{}"});
        }
    };
    add("GET", "/");
    add("POST", "/");
    for (const auto& tool : texts_at(plan, "tools")) {
        add("POST", "/tools/" + tool);
    }
    for (auto point : texts_at(plan, "points")) {
        std::erase_if(point, [](char letter) { return letter == '{' || letter == '}' || letter == '*'; });
        if (const auto space = point.find(" /"); space != std::string::npos && space > 0) {
            add(point.substr(0, space), point.substr(space + 1));
        }
    }
    return requests;
}

/// Whatever the gateway would let an agent send.
std::vector<HttpRequest> odd_requests_for(const json::object& plan) {
    constexpr std::size_t long_enough = 20'000;
    std::vector<HttpRequest> odd;
    for (const auto& request : requests_for(plan)) {
        for (const auto& body : {std::string(), std::string("{"), std::string("null"), std::string("[1]"),
                                 std::string("\xff\0\xfe", 3), std::string(long_enough, '[')}) {
            odd.emplace_back(request).body = body;
        }
        for (const auto& ending :
             {std::string("?%=%ff&&a[="), std::string("/%00/../\xff"), std::string(long_enough, 'a')}) {
            odd.emplace_back(request).target += ending;
        }
        odd.emplace_back(request).method = "BREW";
        odd.emplace_back(request).headers = {{"Content-Type", "\xff"}, {"Authorization", ""}};
    }
    return odd;
}

void for_each_fixture_plan(const Subject& subject,
                           const std::function<void(const json::object&, const json::object&)>& visit) {
    const auto& table = subject.table<crashlab_fixture>(CRASHLAB_FIXTURE);
    std::vector<std::string> notes;
    const ProjectFiles project(fs::current_path(), {}, notes);
    const auto plan = [&](const json::object& settings) {
        const json::object request{{"name", "sample"},
                                   {"host", "sample.test"},
                                   {"address", gateway_address},
                                   {"env_prefix", "SAMPLE"},
                                   {"settings", settings}};
        return ask_for("fixture plan", subject.plugin, table.plan, bytes(json::serialize(request)), project.table());
    };
    for_each_plan(subject, table.schema, plan, visit);
}

using PlanCheck = void (*)(const Subject& subject, const json::object& plan);

template <PlanCheck check, bool handles = true>
void on_each_plan(const Subject& subject) {
    for_each_fixture_plan(subject, [&](const json::object& /*settings*/, const json::object& plan) {
        if (plan.contains("recording") || (handles && plan.contains("box"))) {
            throw Skipped{"its replies come from a box or a recording, which only a trial has"};
        }
        check(subject, plan);
    });
}

void check_points(const Subject& subject, const json::object& plan) {
    Bench bench(subject, plan);
    for (const auto& request : requests_for(plan)) {
        require(bench.name(request) == bench.name(request), "it names " + describe(request) + " differently each time");
    }
    require(bench.close() == Bench(subject, plan).close(),
            "naming points changed its state, so a request that a fault skips would leave a trace");
}

void check_replies(const Subject& subject, const json::object& plan) {
    Bench bench(subject, plan);
    for (const auto& request : requests_for(plan)) {
        bench.send(request);
    }
    bench.close();
}

void check_odd_requests(const Subject& subject, const json::object& plan) {
    Bench bench(subject, plan);
    for (const auto& request : odd_requests_for(plan)) {
        if (plan.contains("box")) {
            bench.name(request);
        } else {
            bench.send(request);
        }
    }
    bench.close();
}

void check_refusals(const Subject& subject, const json::object& plan) {
    Bench bench(subject, plan);
    for (const auto& request : requests_for(plan)) {
        for (const int status : {429, 503}) {
            const auto outcome = bench.send(request, status);
            require(outcome.status == status, "asked to refuse " + describe(request) + " with " +
                                                  std::to_string(status) + ", it gave " +
                                                  std::to_string(outcome.status));
            require(outcome.effects == 0, "refusing " + describe(request) + " had an effect");
        }
    }
}

void check_fresh_start(const Subject& subject, const json::object& plan) {
    const auto one_trial = [&] {
        auto untouched = Bench(subject, plan).close();
        Bench bench(subject, plan);
        std::vector<Outcome> outcomes;
        for (const auto& request : requests_for(plan)) {
            outcomes.push_back(bench.send(request));
        }
        return std::pair(std::move(untouched), std::move(outcomes));
    };
    const auto first = one_trial();
    require(one_trial() == first, "a second instance differs from the first, so one trial would sway the next");
}

void check_is_fixture(const Subject& subject) {
    require(find_table(subject.plugin, CRASHLAB_FIXTURE) != nullptr, "only a fixture can offer this interface");
}

} // namespace

std::vector<Check> fixture_checks() {
    return {
        {"fixture.schema", CRASHLAB_FIXTURE,
         [](const Subject& subject) {
             check_schema(subject.plugin, subject.table<crashlab_fixture>(CRASHLAB_FIXTURE).schema);
         }},
        {"fixture.plan", CRASHLAB_FIXTURE, [](const Subject& subject) { for_each_fixture_plan(subject, {}); }},
        {"fixture.points", CRASHLAB_FIXTURE, on_each_plan<check_points, false>},
        {"fixture.replies", CRASHLAB_FIXTURE, on_each_plan<check_replies>},
        {"fixture.odd-requests", CRASHLAB_FIXTURE, on_each_plan<check_odd_requests, false>},
        {"fixture.refusals", CRASHLAB_FIXTURE, on_each_plan<check_refusals, false>},
        {"fixture.fresh-start", CRASHLAB_FIXTURE, on_each_plan<check_fresh_start>},
        {"live-fixture.fixture", CRASHLAB_LIVE_FIXTURE, check_is_fixture},
        {"reply-reader.fixture", CRASHLAB_REPLY_READER, check_is_fixture},
    };
}

} // namespace crashlab::conformance
