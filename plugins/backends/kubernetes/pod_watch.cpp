#include "pod_watch.hpp"

#include <sys/socket.h>

#include <crashlab/host.hpp>
#include <set>

namespace crashlab::kubernetes {
namespace {

constexpr std::chrono::milliseconds moment{200};
/// The server ends each watch after this, so one that has died in silence is soon noticed.
constexpr int watch_seconds = 45;

} // namespace

PodWatch::PodWatch(const Api& api, std::string label_selector)
    : api_(api), selector_(std::move(label_selector)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void PodWatch::follow(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    pods_.try_emplace(name);
}

void PodWatch::forget(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    pods_.erase(name);
}

void PodWatch::mark_made(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    pods_.at(name).made = Clock::now();
}

Sighting PodWatch::next(const std::string& name, std::size_t version) {
    std::unique_lock lock(mutex_);
    auto& followed = pods_.at(name);
    followed.changed.wait_for(lock, moment, [&] { return followed.sighting.version > version; });
    return followed.sighting;
}

void PodWatch::run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
        try {
            watch(catch_up(), stop);
        } catch (const std::exception& error) {
            log(CRASHLAB_LOG_DEBUG, std::string("the watch on pods ended: ") + error.what());
        }
        if (!stop.stop_requested()) {
            std::this_thread::sleep_for(moment);
        }
    }
}

std::string PodWatch::catch_up() {
    const auto asked = Clock::now();
    const auto list = api_.list(Kind::pod, selector_);
    std::set<std::string> listed;
    for (const auto& pod : array_at(list, "items")) {
        listed.insert(name_of(pod));
        note(pod, false);
    }
    const std::scoped_lock lock(mutex_);
    for (auto& [name, followed] : pods_) {
        if (followed.made < asked && !listed.contains(name)) {
            followed.sighting.gone = true;
            ++followed.sighting.version;
        }
    }
    return text_at(object_at(list, "metadata"), "resourceVersion");
}

void PodWatch::watch(const std::string& resource_version, const std::stop_token& stop) {
    const auto socket = connect_unix(api_.proxy().socket());
    const std::stop_callback hang_up(stop, [&] { ::shutdown(socket.get(), SHUT_RDWR); });
    std::string unread;
    const auto read_events = [&](std::string_view piece) {
        unread += piece;
        for (std::size_t end = 0; (end = unread.find('\n')) != std::string::npos; unread.erase(0, end + 1)) {
            const auto event = parse_object(std::string_view(unread).substr(0, end));
            note(event.at("object"), text_at(event, "type") == "DELETED");
        }
    };
    const auto target = api_.path(Kind::pod) + "?watch=1&labelSelector=" + url_encoded(selector_) +
                        "&resourceVersion=" + url_encoded(resource_version) +
                        "&timeoutSeconds=" + std::to_string(watch_seconds);
    http_exchange(Descriptor(checked(::fcntl(socket.get(), F_DUPFD_CLOEXEC, 0), "dup")),
                  {.target = target, .read_body = read_events});
}

void PodWatch::note(const json::value& pod, bool gone) {
    const std::scoped_lock lock(mutex_);
    if (const auto followed = pods_.find(name_of(pod)); followed != pods_.end()) {
        auto& sighting = followed->second.sighting;
        sighting = {pod.as_object(), gone, sighting.version + 1};
        followed->second.changed.notify_all();
    }
}

} // namespace crashlab::kubernetes
