#pragma once

#include <deque>

#include "core/gateway/fixture_instance.hpp"
#include "core/trial/scene.hpp"

namespace crashlab {

/// Takes each request to its point, and decides whether, when and how often its fixture handles it, and what
/// the agent sees. Every fault on a request is carried out here and nowhere else.
class Dispatcher {
  public:
    Dispatcher(Scene& scene, FixtureInstance::PutFile put_file) : scene_(scene), put_file_(std::move(put_file)) {}

    void open_fixtures();
    void dispatch(std::size_t fixture, std::shared_ptr<const HttpRequest> request, std::shared_ptr<Responder> client);
    /// Once the agent has ended: handles what was held back, closes the fixtures and records their state.
    void finish();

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
    };

    /// One fixture and the calls that wait on it.
    struct Lane {
        std::string name;
        std::unique_ptr<FixtureInstance> fixture;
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
    ReplyTarget target_for(const Call& call);
    void record_reply(const Call& call, const HttpResponse& head);

    Scene& scene_;
    FixtureInstance::PutFile put_file_;
    std::deque<Lane> lanes_;
    /// Held until the agent has ended.
    std::deque<Call> last_;
};

} // namespace crashlab
