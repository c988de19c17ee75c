#pragma once

#include <deque>

#include "core/gateway/fixture_instance.hpp"
#include "core/gateway/relay.hpp"

namespace crashlab {

/// Takes each request to its point, and decides whether, when and how often its fixture handles it, and what
/// the agent sees. Every fault on a request is carried out here and nowhere else.
class Dispatcher {
  public:
    explicit Dispatcher(Scene& scene) : scene_(scene) {}

    /// `services` has the server of each fixture that has a box, by the fixture's index.
    void open_fixtures(const FixtureInstance::PutFile& put_file, const std::map<std::size_t, Upstream>& services);
    // `from` names the client's box, unless that is the agent's.
    void dispatch(std::size_t fixture, std::shared_ptr<const HttpRequest> request, std::shared_ptr<Responder> client,
                  const std::string& from);
    RelayRoute route_to(std::size_t fixture, const std::string& from);

    /// Once the agent has ended: lets its requests finish, and handles those that were held back. Gives the name of
    /// a service that was still at work on one when the wait ran out, or nothing.
    std::string land();
    /// Closes the fixtures and records their state.
    void close_fixtures();

  private:
    struct Lane;

    struct Call {
        Lane* lane;
        std::shared_ptr<const HttpRequest> request;
        std::shared_ptr<Responder> client;
        std::string point;
        std::size_t seq = 0;
        /// Which start of the agent made it.
        std::int64_t start = 0;
        std::string from;
        /// A handshake or the like, which tells the agent nothing of the world.
        bool aside = false;
    };

    /// One fixture and the calls that wait on it.
    struct Lane {
        std::string name;
        std::unique_ptr<FixtureInstance> fixture;
        Upstream service;
        Backlog backlog;
        /// Held until the reply to the next call is computed.
        std::deque<Call> late;
        /// Set from that next call until the late ones have landed. Calls that come meanwhile wait.
        bool blocked = false;
        std::deque<Call> waiting;
    };

    using Then = std::function<void()>;

    void admit(Call call);
    const Fault* record(Call& call);
    void inject(const Call& call, const Fault& fault, const Then& then);
    void show(const Call& call, const Fault& fault, const HttpResponse& real);
    void handle_unseen(const Call& call, std::function<void(const HttpResponse&)> then);
    void handle_in_turn(const std::shared_ptr<std::deque<Call>>& calls, const Then& then);
    void unblock(Lane& lane);
    void settle();
    void drop_idle_requests();
    void wait_for_services();
    ReplyTarget target_for(const Call& call);
    void record_reply(const Call& call, const HttpResponse& head);

    Scene& scene_;
    std::deque<Lane> lanes_;
    /// Held until the agent has ended.
    std::deque<Call> last_;
    std::string unsettled_;
    bool closed_ = false;
};

} // namespace crashlab
