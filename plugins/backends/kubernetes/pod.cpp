#include "pod.hpp"

#include "layout.hpp"
#include "pod_status.hpp"

#include <sys/socket.h>

#include <crashlab/host.hpp>

namespace crashlab::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr auto removal_patience = 90s;
constexpr auto quota_pause = 1s;
/// The tunnel's own pings show only that the server is there.
constexpr timeval most_stall{120, 0};
constexpr auto listen_patience = 60s;
/// For the kubelet to say what became of a container.
constexpr auto time_for_news = 10s;
constexpr std::size_t max_line_bytes = std::size_t{4} << 20U;
constexpr int command_not_found = 127;

void limit_stalls(const Tunnel& tunnel) {
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
        checked(::setsockopt(tunnel.socket.get(), SOL_SOCKET, option, &most_stall, sizeof most_stall), "setsockopt");
    }
}

bool mentions(std::string_view text, std::string_view words) {
    return text.find(words) != std::string_view::npos;
}

/// Another pod would fare no better.
void require_permitted(const std::string& tunnels_end) {
    if (mentions(tunnels_end, "is forbidden")) {
        throw failure("cluster_failed", tunnels_end);
    }
}

/// The kubelet and the runtime add these to the image's.
bool is_clusters_variable(std::string_view name) {
    return name.starts_with("KUBERNETES_") || name == "HOSTNAME" || name == "HOME";
}

} // namespace

Pod::Pod(Cluster& cluster, json::object manifest, const json::object& trial, int interrupt)
    : cluster_(cluster), manifest_(std::move(manifest)), name_(name_of(manifest_)), interrupt_(interrupt),
      claim_(cluster.room, trial, interrupt) {
    cluster_.watch.follow(name_);
}

Pod::~Pod() {
    try {
        remove();
    } catch (const std::exception& error) {
        log(CRASHLAB_LOG_WARNING, error.what());
    }
    cluster_.watch.forget(name_);
}

void Pod::create() {
    for (;; std::this_thread::sleep_for(quota_pause)) {
        stop_if_interrupted(interrupt_);
        try {
            may_exist_ = true;
            const auto admitted = cluster_.api.create(Kind::pod, manifest_);
            cluster_.watch.mark_made(name_);
            added_variables_ = check_admitted(manifest_, admitted);
            return;
        } catch (const Refusal& refusal) {
            may_exist_ = refusal.http_status / 100 != 4;
            if (!mentions(refusal.what(), "exceeded quota")) {
                throw;
            }
            claim_.keep_waiting(refusal.what());
        }
    }
}

void Pod::place() {
    create();
    const auto made = Clock::now();
    await([&] {
        if (object_at(seen_.pod, "spec").contains("nodeName")) {
            return true;
        }
        if (const auto verdict = condition(seen_.pod, "PodScheduled"); !verdict.empty()) {
            claim_.keep_waiting(reason_and_message(verdict));
        } else if (Clock::now() > made + 30s) {
            claim_.keep_waiting("there is no word from the scheduler");
        }
        return false;
    });
    claim_.granted();
    start_deadline_ = Clock::now() + start_patience;
}

void Pod::start(const Cargo& cargo, int inputs) {
    await([this] { return !container_state(seen_.pod, unpacker_name, "running").empty(); });
    send(cargo, inputs);
    if (object_at(manifest_, "spec").contains("initContainers")) {
        await([this] { return !container_state(seen_.pod, box_name, "running").empty(); });
    }
    connect();
}

void Pod::await(const std::function<bool()>& reached) {
    for (require_alive(); !reached(); require_alive()) {
        seen_ = cluster_.watch.next(name_, seen_.version);
    }
}

void Pod::require_alive() {
    stop_if_interrupted(interrupt_);
    if (const auto cause = disruption(seen_.pod); !cause.empty() || seen_.gone || is_being_deleted(seen_.pod)) {
        throw lost("the pod " + name_ + " was lost as it started: " + (cause.empty() ? "it was deleted" : cause));
    }
    require_startable(unpacker_name);
    require_startable(box_name);
    if (const auto cause = upload_.breach ? upload_.breach->cause() : ""; !cause.empty()) {
        require_permitted(cause);
        upload_broke_ = std::min(upload_broke_, Clock::now());
        if (Clock::now() - upload_broke_ > time_for_news) {
            throw lost("the connection to the pod " + name_ + " was lost as it started: " + cause);
        }
    }
    if (Clock::now() > start_deadline_) {
        throw failure("box_setup_failed",
                      "the pod " + name_ + " did not start in time; the namespace's events say why");
    }
}

void Pod::require_startable(std::string_view container) {
    const auto waiting = container_state(seen_.pod, container, "waiting");
    const auto reason = text_at(waiting, "reason");
    // A node that is asked for many images at once tries again by itself.
    pulls_throttled_ = pulls_throttled_ || mentions(text_at(waiting, "message"), "QPS exceeded");
    if (mentions(reason, "Image") ? !pulls_throttled_ : reason.ends_with("Error")) {
        throw failure("box_setup_failed", "the pod cannot start: " + reason_and_message(waiting));
    }
    const auto ended = container_state(seen_.pod, container, "terminated");
    if (text_at(ended, "reason") == "StartError" || integer_at(ended, "exitCode") == command_not_found) {
        throw failure("box_setup_failed",
                      "the pod cannot start; its image needs sh and tar. " + reason_and_message(ended));
    }
    if (integer_at(ended, "exitCode") != 0 || (!ended.empty() && container == box_name)) {
        throw lost("the pod " + name_ + " ended as it started: " + reason_and_message(ended));
    }
}

void Pod::send(const Cargo& cargo, int inputs) {
    upload_ = cluster_.tunnels.attach(name_, unpacker_name);
    limit_stalls(upload_);
    const auto pass_on = [this](std::string_view piece) {
        stop_if_interrupted(interrupt_);
        try {
            write_all(upload_.socket.get(), piece, "to the pod");
        } catch (const std::system_error& error) {
            // The pod's status may yet show a better cause.
            upload_.breach->note(error.what());
            await([] { return false; });
        }
    };
    cargo.archive.write(pass_on, inputs);
    upload_.socket.reset();
}

void Pod::connect() {
    // A container counts as running before it listens.
    for (const auto deadline = Clock::now() + listen_patience;; require_alive()) {
        channel_ = cluster_.tunnels.forward(name_, layout::channel_port);
        limit_stalls(channel_);
        try {
            greeting_ = parse_object(read_line());
            return;
        } catch (const Problem& problem) {
            require_permitted(problem.what());
            if (Clock::now() > deadline) {
                throw;
            }
        }
        seen_ = cluster_.watch.next(name_, seen_.version);
    }
}

json::object Pod::variables() const {
    json::object own;
    for (const auto& variable : object_at(greeting_, "variables")) {
        const std::string name = variable.key();
        if (!is_clusters_variable(name) && std::ranges::count(added_variables_, name) == 0) {
            own.insert(variable);
        }
    }
    return own;
}

std::string Pod::read_line() {
    std::string line;
    for (char letter = 0;
         line.size() < max_line_bytes && TEMP_FAILURE_RETRY(::read(channel().get(), &letter, 1)) == 1;) {
        if (letter == '\n') {
            return line;
        }
        line += letter;
    }
    throw lost("the pod " + name_ + " does not answer: " + channel_.breach->cause());
}

bool Pod::comes_to_pass(Clock::duration patience, const std::function<bool()>& reached) {
    for (const auto deadline = Clock::now() + patience; !reached() && Clock::now() < deadline;) {
        seen_ = cluster_.watch.next(name_, seen_.version);
    }
    return reached();
}

bool Pod::dismiss() {
    channel_.socket.reset();
    return std::exchange(may_exist_, false) && cluster_.api.remove(Kind::pod, name_);
}

void Pod::remove() {
    if (dismiss() && !comes_to_pass(removal_patience, [this] { return seen_.gone; })) {
        throw failure("cleanup_failed",
                      "the pod " + name_ + " has not gone; try `crashlab gc --backend kubernetes` later");
    }
}

json::object Pod::close() {
    const auto breach = channel_.breach->cause();
    seen_ = cluster_.watch.next(name_, 0);
    if (!breach.empty()) {
        comes_to_pass(time_for_news, [this] { return seen_.gone || has_ended(seen_.pod); });
    }
    auto loss = disruption(seen_.pod);
    if (loss.empty() && (seen_.gone || is_being_deleted(seen_.pod))) {
        loss = "it was deleted";
    } else if (const auto ended = container_state(seen_.pod, box_name, "terminated"); loss.empty() && !breach.empty()) {
        loss = integer_at(ended, "exitCode") != 0 ? reason_and_message(ended) : "its connection broke: " + breach;
    }
    try {
        remove();
    } catch (const Problem& problem) {
        // Its node may be what was lost, and that is no reason to refuse the trial another.
        if (loss.empty()) {
            throw;
        }
        log(CRASHLAB_LOG_WARNING, problem.what());
    }
    if (text_at(container_state(seen_.pod, box_name, "terminated"), "reason") == "OOMKilled") {
        return {{"memory_exceeded", true}};
    }
    if (evicted_for_workspace(seen_.pod)) {
        return {{"workspace_exceeded", true}};
    }
    return loss.empty() ? json::object() : json::object{{"lost", "the pod " + name_ + " was lost: " + loss}};
}

} // namespace crashlab::kubernetes
