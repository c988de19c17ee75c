// crashlab-lease holds one connection in the background; see lease_directory.hpp. Its stdin is a socket, on which
// it gets {host, configuration, remote_program, idle_timeout_ms, ttl_ms} and answers {result} or {problem}.
#include "lease_directory.hpp"
#include "message.hpp"

#include <crashlab/system.hpp>

namespace crashlab::ssh {
namespace {

using Clock = Multiplexer::Clock;
using std::chrono::milliseconds;

/// How often a lease looks whether its time is up or its connection has ended.
constexpr int tick_ms = 250;

class Lease {
  public:
    explicit Lease(const json::object& terms)
        : destination_{text_at(terms, "host"), text_at(terms, "configuration")},
          id_(lease_id(destination_, text_at(terms, "remote_program"))),
          idle_timeout_(integer_at(terms, "idle_timeout_ms")), ttl_(integer_at(terms, "ttl_ms")),
          connection_(destination_, text_at(terms, "remote_program")), listener_(directory_.listen(id_)) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
        if (listener_) {
            directory_.remove(id_);
        }
    }

    /// Of two that start at once, the later describes the earlier and ends.
    json::object announce() { return listener_ ? describe() : directory_.describe(id_).value(); }

    void serve() {
        while (listener_ && !stopper_ && Clock::now() < end() && !connection_.ending()) {
            std::vector<pollfd> watched{{listener_.get(), POLLIN, 0}};
            for (const auto& client : clients_) {
                watched.push_back({client.get(), POLLIN, 0});
            }
            ::poll(watched.data(), watched.size(), tick_ms);
            for (std::size_t index = 0; index < clients_.size(); ++index) {
                if (watched[index + 1].revents != 0) {
                    hear(std::move(clients_[index]));
                }
            }
            if (watched[0].revents != 0) {
                clients_.emplace_back(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
            }
            std::erase_if(clients_, [](const Descriptor& client) { return !client; });
        }
    }

  private:
    Clock::time_point end() { return std::min(started_ + ttl_, connection_.streams().last_used() + idle_timeout_); }

    json::object describe() {
        return {{"id", id_},
                {"host", destination_.host},
                {"cores", connection_.cores()},
                {"pid", ::getpid()},
                {"started_at", started_at_},
                {"idle_timeout_ms", idle_timeout_.count()},
                {"ttl_ms", ttl_.count()},
                {"ends_in_ms", std::chrono::ceil<milliseconds>(end() - Clock::now()).count()}};
    }

    void hear(Descriptor client) {
        try {
            set_patience(client.get(), std::chrono::seconds(1));
            const auto request = receive_object(client.get());
            if (const auto verb = text_at(request, "do"); verb == "carry") {
                connection_.streams().carry(std::move(client), text_at(request, "label"));
            } else if (verb == "stop") {
                stopper_ = std::move(client);
            } else {
                send_object(client.get(), describe());
            }
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): one client's fault ends no lease.
        }
    }

    /// First, so that it is closed last.
    Descriptor stopper_;
    Destination destination_;
    std::string id_;
    milliseconds idle_timeout_, ttl_;
    LeaseDirectory directory_{LeaseDirectory::IfMissing::make};
    Connection connection_;
    Descriptor listener_;
    std::vector<Descriptor> clients_;
    Clock::time_point started_ = Clock::now();
    std::string started_at_ = timestamp();
};

void hold() {
    // Whatever it inherited, such as a pipe that a CI job waits on, must not stay open for as long as the lease.
    ::closefrom(STDERR_FILENO + 1);
    checked(::daemon(1, 1), "go into the background");
    prepare_to_carry_streams();
    std::optional<Lease> lease;
    send_object(STDIN_FILENO, answer_from([&] { return lease.emplace(receive_object(STDIN_FILENO)).announce(); }));
    checked(::chdir("/"), "leave the working directory");
    if (lease) {
        lease->serve();
    }
}

} // namespace
} // namespace crashlab::ssh

int main() {
    try {
        crashlab::ssh::hold();
    } catch (const std::exception&) {
        return 1;
    }
}
