#include "core/suite/pacer.hpp"

#include <crashlab/evidence.hpp>
#include <csignal>

namespace crashlab {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::chrono::milliseconds tick_length{20};
constexpr std::size_t most_per_core = 32;
/// The share of the cores that must be idle for one more trial to start. The rest is for those that wake up.
constexpr double idle_share = 0.4;
/// The share of the cores that overlapped trials may be expected to want.
constexpr double busy_share = 0.75;
/// What a box costs the kernel and the lab, beyond what is measured in it.
constexpr std::int64_t memory_around_a_box = std::int64_t{4} << 20U;
constexpr Seconds cpu_around_a_box{0.005};

std::size_t count_boxes(const Plan& plan) {
    const auto services = std::ranges::count_if(plan.fixtures, [](const auto& one) { return one.service.has_value(); });
    return static_cast<std::size_t>(services) + (plan.driver ? 2 : 1);
}

double tasks_per_cpu(const Gauges::Reading& reading, const Gauges& gauges) {
    return std::max(static_cast<double>(reading.runnable) / static_cast<double>(gauges.cpus()), 1.0);
}

bool shows_a_kill(const Ledger& ledger) {
    // A shell reports its child's death by a signal as 128 plus the number.
    constexpr int killed_in_a_shell = 128 + SIGKILL;
    bool killed = text_at(ledger.fact("judgement"), "verdict") == "error";
    const auto table = ledger.evidence();
    for (const auto* type : {"exit", "driver_exit", "limit"}) {
        Evidence(&table).for_each(type, [&](const json::object& event) {
            killed = killed || integer_at(event, "signal") == SIGKILL ||
                     integer_at(event, "code") == killed_in_a_shell || text_at(event, "limit") == "memory";
        });
    }
    return killed;
}

} // namespace

Appetite::Appetite(const Plan& plan)
    : boxes(count_boxes(plan)), memory_limit(plan.limits.memory * static_cast<std::int64_t>(boxes)),
      most_open(most_open_trials(boxes, !plan.protected_globs.empty())) {}

std::optional<Company> Berth::doubt(const Ledger& ledger) const {
    if (crowding.withdrawal.stop_requested() &&
        text_at(object_at(ledger.fact("judgement"), "reason"), "code") == "interrupted") {
        return company;
    }
    // The kernel does not say whom it killed, and the victim may be a child that the agent never missed.
    if (had_company && !crowding.usage.filled_a_box && (memory_ran_low || shows_a_kill(ledger)) &&
        Gauges::oom_kills() > oom_kills_before) {
        return Company::none;
    }
    return crowding.doubtful_timeout ? std::optional(Company::one_per_core) : std::nullopt;
}

Pacer::Pacer() : ceiling_(cores_ * most_per_core) {}

Pacer::Clock::time_point Pacer::tick() {
    const auto now = Clock::now();
    if (now >= read_at_ + tick_length) {
        const auto before = std::exchange(reading_, gauges_.read());
        const Seconds elapsed = now - std::exchange(read_at_, now);
        // Under a quota, CPUs that are idle may still be out of reach.
        const auto out_of_reach = static_cast<double>(gauges_.cpus() - cores_);
        spare_cores_ = (spare_cores_ + (reading_.idle - before.idle) / elapsed - out_of_reach) / 2;
        starts_left_ = static_cast<std::size_t>(std::max(spare_cores_ / 4, 1.0));
        most_memory_ = std::max(most_memory_, reading_.memory);
        tell_berths(reading_.throttled - before.throttled);
        if (memory_is_low()) {
            withdraw_newest();
        }
    }
    return read_at_ + tick_length;
}

void Pacer::tell_berths(std::chrono::microseconds throttled) {
    for (auto* berth : berths_) {
        berth->contention = std::max(berth->contention, tasks_per_cpu(reading_, gauges_));
        berth->had_company = berth->had_company || berths_.size() > 1;
        berth->memory_ran_low = berth->memory_ran_low || memory_is_low();
        if (berths_.size() > cores_) {
            berth->crowding.contention = berth->contention;
            berth->crowding.throttled = berth->crowding.throttled.load() + throttled;
        }
    }
}

bool Pacer::memory_is_low() const {
    return reading_.memory < most_memory_ / 8;
}

void Pacer::withdraw_newest() {
    const auto leaving = [](const Berth* berth) { return berth->crowding.withdrawal.stop_requested(); };
    if (berths_.size() <= cores_ || std::ranges::any_of(berths_, leaving)) {
        return;
    }
    for (auto index = (berths_.size() + cores_) / 2; index < berths_.size(); ++index) {
        berths_[index]->crowding.withdrawal.request_stop();
    }
}

bool Pacer::has_room() const {
    return berths_.size() < cores_ || (starts_left_ > 0 && berths_.size() < ceiling_);
}

bool Pacer::admit(Berth& berth) {
    const auto alone = [](const Berth* one) { return one->company == Company::none; };
    const bool overlaps = berths_.size() >= cores_;
    if (!berths_.empty() && (!has_room() || alone(&berth) || alone(berths_.front()) ||
                             !has_memory_for(berth, overlaps) || (overlaps && !may_overlap(berth)))) {
        return false;
    }
    starts_left_ -= overlaps ? 1 : 0;
    berth.began = Clock::now();
    berth.oom_kills_before = reading_.oom_kills;
    berths_.push_back(&berth);
    tell_berths({});
    return true;
}

bool Pacer::may_overlap(const Berth& berth) const {
    const auto sociable = [](const Berth* one) { return one->company == Company::any; };
    const auto& appetite = berth.appetite;
    const auto cores = static_cast<double>(cores_);
    const auto wanted = static_cast<double>(berths_.size() + 1);
    // Where other programs leave no core idle, trials known to spend their time waiting may still overlap.
    const bool has_cpu =
        spare_cores_ >= idle_share * cores || wanted * appetite.demand < busy_share * cores * appetite.elapsed;
    return has_cpu && !memory_is_low() && berths_.size() < appetite.most_open && sociable(&berth) &&
           std::ranges::all_of(berths_, sociable);
}

bool Pacer::has_memory_for(const Berth& berth, bool assume_worst) const {
    const auto need = [&](const Berth* one) {
        const auto& appetite = one->appetite;
        return (appetite.memory_seen == 0 && assume_worst ? appetite.memory_limit : appetite.memory_seen) +
               memory_around_a_box * static_cast<std::int64_t>(appetite.boxes);
    };
    std::int64_t promised = 0;
    for (const auto* other : berths_) {
        promised += need(other);
    }
    // What running trials already hold is missing from the reading, and can be no more than they were promised.
    return promised + need(&berth) <= std::min(most_memory_, reading_.memory + promised) / 4 * 3;
}

void Pacer::release(Berth& berth, bool wasted) {
    const auto running = berths_.size();
    std::erase(berths_, &berth);
    auto& appetite = berth.appetite;
    const auto& usage = berth.crowding.usage;
    appetite.memory_seen = std::max(appetite.memory_seen, usage.memory);
    if (wasted) {
        ceiling_ = std::max(cores_, std::min(ceiling_, running / 2));
    } else if (berth.company == Company::any) {
        ceiling_ = std::min(ceiling_ + 1, cores_ * most_per_core);
    }
    if (usage.memory > 0) {
        constexpr double fading = 0.8;
        const auto cpu = usage.cpu + cpu_around_a_box * static_cast<double>(appetite.boxes);
        appetite.elapsed = appetite.elapsed * fading + Seconds(Clock::now() - berth.began).count();
        appetite.demand = appetite.demand * fading + Seconds(cpu).count() * tasks_per_cpu(reading_, gauges_);
    }
}

} // namespace crashlab
