#include "hosts.hpp"

#include "message.hpp"

#include <crashlab/parallel.hpp>

namespace crashlab::ssh {
namespace {

constexpr std::chrono::seconds rest_when_down{30};

} // namespace

Route::Route(const Destination& destination, const std::string& remote_program) : host_(destination.host) {
    if (const auto lease = leases_.describe(lease_id(destination, remote_program))) {
        lease_ = text_at(*lease, "id");
        cores_ = integer_at(*lease, "cores");
    } else {
        cores_ = connection_.emplace(destination, remote_program).cores();
    }
}

Descriptor Route::dial(const std::string& label) {
    if (!connection_) {
        if (auto stream = leases_.call(lease_, {{"do", "carry"}, {"label", label}})) {
            return stream;
        }
    }
    auto [ours, theirs] = stream_pair();
    if (connection_) {
        connection_->streams().carry(std::move(theirs), label);
    }
    return std::move(ours);
}

bool Route::gone() const {
    return connection_ ? connection_->ending().has_value() : lease_gone_.load();
}

std::string Route::note_loss() {
    lease_gone_ = true;
    const auto cause = connection_ ? connection_->ending().value_or("it gave no answer") : lease_ + " ended";
    return "The connection to " + host_ + " was lost: " + cause;
}

Hosts::Hosts(const std::vector<Destination>& destinations, std::string remote_program)
    : remote_program_(std::move(remote_program)), hosts_(destinations.size()) {
    for_each_in_parallel(hosts_.size(), hosts_.size(), [&](std::size_t index) {
        hosts_[index] = {destinations[index], std::make_shared<Route>(destinations[index], remote_program_)};
    });
}

Hosts::Place Hosts::take_place() {
    std::unique_lock lock(mutex_);
    for (;;) {
        auto* host = least_loaded();
        if (host != nullptr && !host->route->gone()) {
            ++host->boxes;
            return {host->route.get(), [this, host, kept = host->route](Route* /*route*/) {
                        const std::scoped_lock counting(mutex_);
                        --host->boxes;
                    }};
        }
        if (host != nullptr) {
            reconnect(*host, lock);
        } else if (std::ranges::any_of(hosts_, &Host::reconnecting)) {
            reconnected_.wait(lock);
        } else {
            throw failure("connection_lost", hosts_.front().trouble);
        }
    }
}

Hosts::Host* Hosts::least_loaded() {
    Host* best = nullptr;
    for (auto& host : hosts_) {
        if (!host.reconnecting && host.down_until <= Multiplexer::Clock::now() &&
            (best == nullptr || (host.boxes + 1) * best->route->cores() < (best->boxes + 1) * host.route->cores())) {
            best = &host;
        }
    }
    return best;
}

/// The other hosts take boxes meanwhile.
void Hosts::reconnect(Host& host, std::unique_lock<std::mutex>& lock) {
    host.reconnecting = true;
    auto trouble = host.route->note_loss();
    std::shared_ptr<Route> route;
    lock.unlock();
    try {
        route = std::make_shared<Route>(host.destination, remote_program_);
    } catch (const std::exception& error) {
        trouble.append(". ").append(error.what());
    }
    lock.lock();
    host.reconnecting = false;
    // A host that drops each connection at once must not be tried without end.
    if (route && !route->gone()) {
        host.route = std::move(route);
    } else {
        host.trouble = std::move(trouble);
        host.down_until = Multiplexer::Clock::now() + rest_when_down;
    }
    reconnected_.notify_all();
}

std::vector<std::shared_ptr<Route>> Hosts::routes() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::shared_ptr<Route>> routes;
    std::ranges::transform(hosts_, std::back_inserter(routes), &Host::route);
    return routes;
}

} // namespace crashlab::ssh
