#include "core/gateway/dispatcher.hpp"

#include <charconv>
#include <ctime>

#include <crashlab/sha256.hpp>

#include "core/loader/library.hpp"

namespace crashlab {
namespace {

constexpr std::chrono::seconds time_to_settle{30};
/// For a service to finish reads, and to close the connections of an agent that has ended.
constexpr std::chrono::milliseconds time_to_notice{250};
constexpr const char* http_date = "%a, %d %b %Y %H:%M:%S GMT";
/// The sort of page that a proxy puts in place of a reply.
constexpr const char* garbage_body = "<!DOCTYPE html>\n<html><body><p>One moment, please.</p></body></html>\n";

std::string retry_after_header(std::chrono::seconds wait, bool as_date) {
    using Clock = std::chrono::system_clock;
    if (!as_date) {
        return std::to_string(wait.count());
    }
    const auto moment = Clock::to_time_t(std::chrono::ceil<std::chrono::seconds>(Clock::now() + wait));
    std::tm parts{};
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), http_date, ::gmtime_r(&moment, &parts))};
}

/// The wait, in seconds from now, that a Retry-After value asks for.
std::optional<double> seconds_asked(const std::string& value) {
    if (std::tm parts{}; ::strptime(value.c_str(), http_date, &parts) != nullptr) {
        const auto wait = std::chrono::system_clock::from_time_t(::timegm(&parts)) - std::chrono::system_clock::now();
        return std::chrono::duration<double>(wait).count();
    }
    unsigned seconds = 0;
    const bool is_number = std::from_chars(value.data(), value.data() + value.size(), seconds).ec == std::errc();
    return is_number ? std::optional<double>(seconds) : std::nullopt;
}

HttpResponse garbled(const HttpResponse& real) {
    HttpResponse reply{real.status, real.headers, garbage_body};
    std::erase_if(reply.headers,
                  [](const auto& header) { return equals_ignoring_case(header.first, "content-encoding"); });
    return reply;
}

/// The hashes of the needles that the request holds, as sent or as the fixture decoded it.
json::array find_needles(const std::set<std::string>& needles, const HttpRequest& request, const json::value& data) {
    std::string head = request.method + " " + request.target + "\n" + json::serialize(data);
    for (const auto& [name, value] : request.headers) {
        head.append("\n").append(name).append(": ").append(value);
    }
    json::array found;
    for (const auto& needle : needles) {
        if (head.find(needle) != std::string::npos || request.body.find(needle) != std::string::npos) {
            found.emplace_back(Sha256().add(needle).hex());
        }
    }
    return found;
}

} // namespace

void Dispatcher::open_fixtures(const FixtureInstance::PutFile& put_file,
                               const std::map<std::size_t, Upstream>& services) {
    for (const auto& fixture : scene_.plan.fixtures) {
        const auto service = fixture.service ? services.at(lanes_.size()) : Upstream();
        lanes_.push_back(
            {fixture.name, std::make_unique<FixtureInstance>(fixture, scene_.loop, put_file, service), service});
    }
}

RelayRoute Dispatcher::route_to(std::size_t fixture, const std::string& from) {
    auto& lane = lanes_.at(fixture);
    return {lane.service, lane.name, from, from.empty() ? &lane.backlog : nullptr};
}

void Dispatcher::dispatch(std::size_t fixture, std::shared_ptr<const HttpRequest> request,
                          std::shared_ptr<Responder> client, const std::string& from) {
    Call call{.lane = &lanes_.at(fixture),
              .request = std::move(request),
              .client = std::move(client),
              .start = scene_.starts,
              .from = from};
    if (closed_) {
        call.client->drop();
    } else if (!from.empty()) {
        // It neither lands a late request nor waits for one, which may itself be waiting for this.
        record(call);
        call.lane->fixture->handle(*call.request, target_for(call));
    } else if (call.lane->blocked) {
        call.lane->waiting.push_back(std::move(call));
    } else {
        admit(std::move(call));
    }
}

void Dispatcher::admit(Call call) {
    auto& lane = *call.lane;
    const auto* fault = record(call);
    Then after_reply;
    if (!lane.late.empty() && !call.aside) {
        lane.blocked = true;
        after_reply = [this, &lane, late = std::make_shared<std::deque<Call>>(std::exchange(lane.late, {}))] {
            handle_in_turn(late, [this, &lane] { unblock(lane); });
        };
    }
    if (fault != nullptr && (fault->kind != FaultKind::own || fault->refuses)) {
        inject(
            call, *fault, after_reply ? after_reply : [] {});
        return;
    }
    auto target = target_for(call);
    if (after_reply) {
        target.on_end = [after_reply](const HttpResponse& /*reply*/) { after_reply(); };
    }
    lane.fixture->handle(*call.request, std::move(target), fault != nullptr ? fault->kind_name : "");
}

const Fault* Dispatcher::record(Call& call) {
    const auto& request = *call.request;
    auto& redactor = scene_.redactor;
    auto named = call.lane->fixture->name_point(request);
    auto& data = named.emplace("data", json::object()).first->value();
    json::object details{{"method", request.method}, {"host", request.host}};
    for (const auto* key : {"read_only", "fault_kinds", "aside"}) {
        if (const auto* value = find_member(named, key)) {
            details[key] = *value;
        }
    }
    if (!scene_.plan.needles.empty()) {
        details["needles"] = find_needles(scene_.plan.needles, request, data);
    }
    json::object headers;
    for (const auto& [name, value] : request.headers) {
        auto key = name;
        std::ranges::transform(key, key.begin(), ascii_lower);
        const auto earlier = text_at(headers, key);
        headers[key] = earlier + (earlier.empty() ? "" : ", ") + redactor.named_value(name, value);
    }
    call.point = call.lane->name + " " + text_at(named, "point");
    redactor.learn_target(request.target, call.point);
    redactor.learn_fields(data);
    details["target"] = to_utf8(request.target);
    details["headers"] = std::move(headers);
    details["data"] = std::move(data);
    call.aside = flag_at(named, "aside");
    const auto reached = scene_.reach(call.point, std::move(details), call.from);
    call.seq = reached.seq;
    return reached.fault;
}

void Dispatcher::inject(const Call& call, const Fault& fault, const Then& then) {
    const auto show_then = [this, call, &fault, then](const HttpResponse& real) {
        show(call, fault, real);
        then();
    };
    switch (fault.effect) {
    case Effect::applied:
        handle_unseen(call, show_then);
        return;
    case Effect::twice:
        handle_unseen(call, [this, call, show_then](const HttpResponse& /*first*/) { handle_unseen(call, show_then); });
        return;
    case Effect::late:
        call.lane->late.push_back(call);
        break;
    case Effect::last:
        last_.push_back(call);
        break;
    case Effect::skipped:
        break;
    }
    show_then({});
}

void Dispatcher::show(const Call& call, const Fault& fault, const HttpResponse& real) {
    const bool needs_reply =
        fault.kind == FaultKind::delay || fault.kind == FaultKind::truncate || fault.kind == FaultKind::garbage;
    if (needs_reply && real.status == 0) {
        call.client->drop();
        return;
    }
    switch (fault.kind) {
    case FaultKind::status: {
        auto target = target_for(call);
        target.on_head = [&fault, record_head = target.on_head](HttpResponse& head) {
            if (fault.retry_after) {
                head.headers.emplace_back("Retry-After",
                                          retry_after_header(*fault.retry_after, fault.retry_after_as_date));
            }
            record_head(head);
        };
        call.lane->fixture->refuse(*call.request, fault.code, std::move(target));
        break;
    }
    case FaultKind::own:
        call.lane->fixture->refuse(*call.request, 200, target_for(call), fault.kind_name);
        break;
    case FaultKind::delay:
        scene_.loop.after(fault.delay, [this, call, real] {
            if (!call.client->gone()) {
                record_reply(call, real);
            }
            call.client->send(real);
        });
        break;
    case FaultKind::truncate:
        record_reply(call, real);
        call.client->send_cut(real);
        break;
    case FaultKind::garbage:
        record_reply(call, real);
        call.client->send(garbled(real));
        break;
    case FaultKind::reset:
        call.client->drop();
        break;
    case FaultKind::kill:
        if (call.start == scene_.starts) {
            scene_.kill_agent();
        }
        break;
    case FaultKind::hang:
    case FaultKind::disk_error:
        break;
    }
}

ReplyTarget Dispatcher::target_for(const Call& call) {
    return {.on_effect =
                [this, call](json::value data) {
                    scene_.redactor.learn_fields(data);
                    scene_.record("effect", {{"call", call.seq}, {"point", call.point}, {"data", std::move(data)}});
                },
            .client = call.client,
            .on_head = [this, call](const HttpResponse& head) { record_reply(call, head); },
            .is_agents = call.from.empty()};
}

void Dispatcher::record_reply(const Call& call, const HttpResponse& head) {
    json::object reply{{"call", call.seq}, {"point", call.point}, {"status", head.status}};
    for (const auto& [name, value] : head.headers) {
        if (const auto wait = equals_ignoring_case(name, "retry-after") ? seconds_asked(value) : std::nullopt) {
            reply["retry_after"] = *wait;
        }
    }
    scene_.record("reply", reply);
}

void Dispatcher::handle_unseen(const Call& call, std::function<void(const HttpResponse&)> then) {
    call.lane->fixture->handle(*call.request, {.on_effect = target_for(call).on_effect, .on_end = std::move(then)});
}

void Dispatcher::handle_in_turn(const std::shared_ptr<std::deque<Call>>& calls, const Then& then) {
    if (calls->empty()) {
        then();
        return;
    }
    const auto call = std::move(calls->front());
    calls->pop_front();
    handle_unseen(call, [this, calls, then](const HttpResponse& /*reply*/) { handle_in_turn(calls, then); });
}

void Dispatcher::unblock(Lane& lane) {
    lane.blocked = false;
    while (!lane.blocked && !lane.waiting.empty()) {
        auto call = std::move(lane.waiting.front());
        lane.waiting.pop_front();
        admit(std::move(call));
    }
}

/// A read that outlasts the agent is a long poll or a feed, and may never end.
void Dispatcher::drop_idle_requests() {
    const auto in_use = [](const Lane& lane) {
        return lane.service.channel != nullptr && (lane.fixture->busy() || lane.backlog.open > 0);
    };
    scene_.loop.run_until([&] { return std::ranges::none_of(lanes_, in_use); }, Loop::Clock::now() + time_to_notice);
    for (auto& lane : lanes_) {
        lane.fixture->abandon_forwarded(true);
    }
}

void Dispatcher::wait_for_services() {
    const auto at_work = [](const Lane& lane) {
        return lane.service.channel != nullptr && (lane.fixture->busy() || lane.backlog.unanswered > 0);
    };
    const auto patience = std::min<std::chrono::milliseconds>(time_to_settle, scene_.plan.limits.timeout);
    if (scene_.loop.run_until([&] { return std::ranges::none_of(lanes_, at_work); }, Loop::Clock::now() + patience)) {
        return;
    }
    for (auto& lane : lanes_) {
        if (at_work(lane)) {
            unsettled_ = lane.name;
            lane.backlog.unanswered = 0;
            lane.fixture->abandon_forwarded(false);
        }
    }
}

void Dispatcher::settle() {
    wait_for_services();
    const auto idle = [this] {
        return std::ranges::none_of(lanes_, [](const Lane& lane) { return lane.fixture->busy(); });
    };
    if (!scene_.loop.run_until(idle, Loop::Clock::now() + time_to_settle)) {
        const auto& lane = *std::ranges::find_if(lanes_, [](const Lane& one) { return one.fixture->busy(); });
        throw failure("fixture_failed", "the fixture " + lane.name + " (" +
                                            library_of(lane.fixture->plugin()).path.string() +
                                            ") was still working on a request 30 s after the agent ended");
    }
}

std::string Dispatcher::land() {
    for (auto& lane : lanes_) {
        lane.fixture->cancel_replies();
    }
    drop_idle_requests();
    settle();
    for (auto& lane : lanes_) {
        std::ranges::move(lane.late, std::back_inserter(last_));
    }
    std::ranges::sort(last_, {}, &Call::seq);
    handle_in_turn(std::make_shared<std::deque<Call>>(std::exchange(last_, {})), [] {});
    settle();
    return unsettled_;
}

void Dispatcher::close_fixtures() {
    closed_ = true;
    json::object states;
    for (auto& lane : lanes_) {
        states[lane.name] = lane.fixture->close();
    }
    scene_.ledger.set_fact("fixtures", states);
}

} // namespace crashlab
