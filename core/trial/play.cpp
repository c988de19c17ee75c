#include "core/trial/play.hpp"

#include "core/gateway/tls.hpp"
#include "core/trial/agent.hpp"
#include "core/trial/bytecode.hpp"
#include "core/trial/readings.hpp"
#include "core/trial/service.hpp"
#include "core/trial/template.hpp"
#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

bool is_service_problem(const std::exception_ptr& broken) {
    try {
        if (broken) {
            std::rethrow_exception(broken);
        }
    } catch (const Problem& problem) {
        return problem.code == "service_failed";
    } catch (const std::exception&) {
        return false;
    }
    return false;
}

/// The boxes of one trial, and what runs in them.
class Stage {
  public:
    Stage(Scene& scene, const Cast& cast, Backend& backend)
        : scene_(scene), cast_(cast), backend_(backend), dispatcher_(scene) {
        if (!scene.direction.acts()) {
            site_.emplace(scene, dispatcher_, backend, cast.agent, "",
                          scene.origin != nullptr ? json::object{{"fork_of", scene.origin->id()}} : json::object());
        }
        scene.measure_usage = [this] { return measure_usage(); };
    }

    void run() {
        if (site_) {
            site_->box.set_up();
            site_->gateway.listen();
        }
        open_other_boxes();
        std::map<std::size_t, Upstream> upstreams;
        for (const auto& [index, service] : services_) {
            upstreams[index] = service.upstream();
        }
        dispatcher_.open_fixtures([this](auto path, auto content) { site_.value().box.put_file(path, content); },
                                  upstreams);
        for (auto& [index, service] : services_) {
            service.start();
        }
        if (!site_) {
            scene_.direction.act(reach());
            end_services(dispatcher_.land());
            dispatcher_.close_fixtures();
            return;
        }
        scene_.direction.set_up(reach());
        Readings readings(scene_, site_->box.channel());
        readings.take_baseline();
        agent_.emplace(scene_, *site_, driver_site_ ? &*driver_site_ : nullptr).run();
        end_services(dispatcher_.land());
        dispatcher_.close_fixtures();
        readings.take_final();
        scene_.direction.collect(reach());
        if (scene_.crowding != nullptr) {
            scene_.crowding->usage = measure_usage();
        }
    }

    /// Removes every box and writes the facts. Throws what broke the trial, if anything did.
    void strike(std::exception_ptr broken) {
        scene_.kill_agent = [] {};
        if (site_) {
            site_->box.remove();
            scene_.ledger.set_fact("box", site_->box.record());
        }
        if (site_ && !site_->box.exceeded().empty() && scene_.starts > 0) {
            // The kernel may have killed the supervisor too, which is then the agent's doing.
            scene_.exceed(site_->box.exceeded());
            if (!is_service_problem(broken)) {
                broken = nullptr;
            }
        }
        loss_ = site_ ? site_->box.loss() : std::nullopt;
        remove_other_boxes(broken);
        if (loss_) {
            // Whatever else went wrong may have come of this.
            throw BoxLost(*loss_);
        }
        if (broken) {
            std::rethrow_exception(broken);
        }
        if (agent_) {
            agent_->record();
        }
    }

  private:
    Reach reach() {
        Reach reach{site_ ? &site_->box : nullptr};
        for (auto& [index, service] : services_) {
            reach.services[scene_.plan.fixtures[index].name] = &service.prober();
        }
        return reach;
    }

    Usage measure_usage() {
        Usage usage{own_cpu_time()};
        const auto add = [&](Site& site) {
            const auto used = site.box.channel().call(Op::usage, {});
            const auto peak = integer_at(used, "peak_memory");
            usage.cpu += std::chrono::microseconds(integer_at(used, "cpu_us"));
            usage.memory += peak;
            usage.filled_a_box = usage.filled_a_box || peak > scene_.plan.limits.memory / 10 * 9;
        };
        if (site_) {
            add(*site_);
        }
        if (driver_site_) {
            add(*driver_site_);
        }
        for (auto& entry : service_sites_) {
            add(entry.second);
        }
        return usage;
    }

    void open_other_boxes() {
        for (const auto& [index, staged] : cast_.services) {
            const auto& fixture = scene_.plan.fixtures[index];
            auto& site =
                service_sites_.try_emplace(index, scene_, dispatcher_, backend_, staged, fixture.name).first->second;
            services_.try_emplace(index, scene_, site, fixture);
            site.box.set_up();
            site.gateway.listen(fixture.service->server.port);
        }
        if (cast_.driver && site_) {
            auto& site = driver_site_.emplace(scene_, dispatcher_, backend_, *cast_.driver, "driver");
            site.box.set_up();
            site.gateway.listen();
            if (const auto port = scene_.plan.agent_server.port; port != 0) {
                site.gateway.reach_agent({&site_->box.channel(), port});
            }
        }
    }

    /// One service may need another to answer, so none is stopped until all have, and then the last goes first.
    void end_services(const std::string& unsettled) {
        for (auto& [index, service] : services_) {
            service.probe(unsettled);
        }
        for (auto last = services_.rbegin(); last != services_.rend(); ++last) {
            last->second.stop();
        }
    }

    void remove_other_boxes(std::exception_ptr& broken) {
        const auto remove = [&](Box& box, const auto& over_limit) {
            box.remove();
            loss_ = loss_ ? loss_ : box.loss();
            if (text_at(box.record(), "cleanup") != "confirmed") {
                broken =
                    std::make_exception_ptr(failure("cleanup_not_confirmed", text_at(box.record(), "cleanup_problem")));
            } else if (!box.exceeded().empty()) {
                broken = std::make_exception_ptr(over_limit(box.exceeded()));
            }
        };
        json::object records;
        for (auto& entry : services_) {
            auto& service = entry.second;
            remove(service_sites_.at(entry.first).box,
                   [&](const std::string& limit) { return service.broken("went over the " + limit + " limit"); });
            records[scene_.plan.fixtures[entry.first].name] = service.record();
        }
        if (!records.empty()) {
            scene_.ledger.set_fact("services", records);
        }
        if (driver_site_) {
            remove(driver_site_->box, driver_over_limit);
            scene_.ledger.set_fact(
                "driver", {{"box", driver_site_->box.record()}, {"inputs_sha256", cast_.driver->inputs.sha256()}});
        }
    }

    Scene& scene_;
    const Cast& cast_;
    Backend& backend_;
    Dispatcher dispatcher_;
    /// None if the director acts in the agent's place.
    std::optional<Site> site_;
    std::optional<Site> driver_site_;
    std::map<std::size_t, Site> service_sites_;
    std::map<std::size_t, Service> services_;
    std::optional<Agent> agent_;
    std::optional<BoxLost> loss_;
};

Launch completed(const Plan& plan, Launch launch) {
    if (launch.image.empty()) {
        launch.image = plan.agent.image;
    }
    return plan.serves_tls ? trusting_our_authority(launch) : launch;
}

} // namespace

Staged::Staged(const Plan& plan, const Launch& planned, Backend& backend)
    : launch(with_bytecode(completed(plan, planned), backend)), inputs(launch) {}

Cast::Cast(const Plan& plan, Backend& backend) : agent(plan, plan.agent, backend) {
    Sha256 hash;
    hash.add(agent.inputs.sha256());
    if (plan.driver) {
        hash.add(driver.emplace(plan, *plan.driver, backend).inputs.sha256());
    }
    for (std::size_t index = 0; index < plan.fixtures.size(); ++index) {
        if (const auto& service = plan.fixtures[index].service) {
            hash.add(services.try_emplace(index, plan, service->launch, backend).first->second.inputs.sha256());
        }
        hash.add(plan.fixtures[index].config);
    }
    sha256 = hash.hex();
}

void play(Scene& scene, const Cast& cast, Backend& backend) {
    Stage stage(scene, cast, backend);
    std::exception_ptr broken;
    try {
        stage.run();
    } catch (const std::exception&) {
        broken = std::current_exception();
    }
    stage.strike(broken);
}

} // namespace crashlab
