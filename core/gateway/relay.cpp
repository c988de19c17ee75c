#include "core/gateway/relay.hpp"

#include <crashlab/search.hpp>

#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

/// Not all that a client says gets an answer, so a fault that waits for one shows after this anyway.
constexpr std::chrono::seconds wait_for_answer{1};
/// A server is left to work through what a dead client sent, unless it talks on past this.
constexpr std::size_t most_discarded_bytes = std::size_t{1} << 20U;
constexpr std::string_view tls_handshake = "\x16\x03";

/// Finds needles in a stream, wherever it was cut into pieces.
class NeedleScan {
  public:
    explicit NeedleScan(const std::set<std::string>& needles) : needles_(needles) {}

    /// Adds the hash of each needle that ends in these bytes. True if any was not yet in `found`.
    bool feed(std::string_view bytes, json::array& found) {
        const auto known = found.size();
        std::size_t longest = 0;
        const auto window = needles_.empty() ? "" : tail_ + std::string(bytes);
        for (const auto& needle : needles_) {
            longest = std::max(longest, needle.size());
            const auto seen_before = tail_.size() - std::min(tail_.size(), needle.size() - 1);
            if (contains(std::string_view(window).substr(seen_before), needle)) {
                if (const json::value hash(Sha256().add(needle).hex()); std::ranges::count(found, hash) == 0) {
                    found.push_back(hash);
                }
            }
        }
        tail_ = window.substr(window.size() - std::min(window.size(), longest));
        return found.size() > known;
    }

  private:
    const std::set<std::string>& needles_;
    std::string tail_;
};

class Relay : public std::enable_shared_from_this<Relay> {
  public:
    Relay(Scene& scene, RelayRoute route)
        : scene_(scene), route_(std::move(route)), start_(scene.starts), scan_(scene.plan.needles) {}

    void open(Channel& channel, std::uint32_t id) {
        const auto client = join(client_, channel, id);
        const auto* fault = reach("connect");
        if (fault == nullptr || fault->effect == Effect::applied) {
            join(server_, route_.server);
        }
        if (fault != nullptr) {
            show(*fault);
        }
        pump();
    }

  private:
    class End;

    /// What is known of one side. Its stream goes when it ends.
    struct Side {
        std::weak_ptr<End> stream;
        bool finished = false;
        bool ended = true;

        [[nodiscard]] bool done() const { return finished || ended; }
    };

    class End final : public Stream {
      public:
        template <typename... Place>
        End(std::shared_ptr<Relay> relay, Side& side, Place&&... place)
            : Stream(std::forward<Place>(place)...), relay_(std::move(relay)), side_(side) {}

      private:
        void on_data(std::string_view bytes) override {
            if (&side_ == &relay_->client_) {
                relay_->from_client(bytes);
            } else {
                relay_->from_server(bytes);
            }
            relay_->pump();
        }

        void on_change() override {
            side_.finished = peer_finished();
            side_.ended = ended();
            relay_->pump();
        }

        std::shared_ptr<Relay> relay_;
        Side& side_;
    };

    template <typename... Place>
    std::shared_ptr<End> join(Side& side, Place&&... place) {
        auto end = std::make_shared<End>(shared_from_this(), side, std::forward<Place>(place)...);
        end->attach();
        side = {.stream = end, .ended = false};
        return end;
    }

    static void reset(Side& side) {
        if (const auto stream = side.stream.lock()) {
            stream->reset();
        }
        side.ended = true;
    }

    const Fault* reach(const std::string& point) {
        if (route_.fixture.empty()) {
            return nullptr;
        }
        json::object details{{"data", json::object()}};
        if (encrypted_) {
            details["encrypted"] = true;
        }
        const auto call = scene_.reach(route_.fixture + " " + point, std::move(details), route_.from);
        call_ = call.seq;
        found_.clear();
        return call.fault;
    }

    void from_client(std::string_view bytes) {
        if (!std::exchange(clients_turn_, true)) {
            encrypted_ = encrypted_ || bytes.starts_with(tls_handshake);
            if (const auto* fault = reach("send"); fault != nullptr && fault->effect == Effect::applied && !cut_) {
                show_once_answered(*fault);
            } else if (fault != nullptr) {
                show(*fault);
            }
        }
        if (!route_.fixture.empty() && scan_.feed(bytes, found_)) {
            scene_.ledger.amend_event(call_, "needles", found_);
        }
        if (const auto server = server_.stream.lock(); server && !cut_) {
            server->write(bytes);
            unanswered_ = true;
        }
    }

    void from_server(std::string_view bytes) {
        unanswered_ = false;
        show_pending();
        // What the agent tells the driver is no call, but it is a way out for a secret.
        if (route_.fixture.empty() && scan_.feed(bytes, found_)) {
            scene_.record("call", {{"point", "driver reply"}, {"data", json::object()}, {"needles", found_}});
        }
        if (!cut_ && !client_.ended) {
            held_.append(bytes);
        } else if (discarded_ += bytes.size(); discarded_ > most_discarded_bytes) {
            reset(server_);
        }
    }

    void show_once_answered(const Fault& fault) {
        pending_ = &fault;
        scene_.loop.after(wait_for_answer, [self = shared_from_this(), call = call_] {
            if (self->call_ == call) {
                self->show_pending();
                self->pump();
            }
        });
    }

    void show_pending() {
        if (const auto* fault = std::exchange(pending_, nullptr)) {
            show(*fault);
        }
    }

    void show(const Fault& fault) {
        if (fault.kind == FaultKind::delay) {
            ++delays_;
            scene_.loop.after(fault.delay, [self = shared_from_this()] {
                --self->delays_;
                self->pump();
            });
            return;
        }
        cut_ = true;
        held_.clear();
        if (fault.kind == FaultKind::reset) {
            reset(client_);
        } else if (fault.kind == FaultKind::kill && start_ == scene_.starts) {
            scene_.kill_agent();
        }
    }

    /// Does all that the state of the two sides now allows.
    void pump() {
        const auto client = client_.stream.lock();
        const auto server = server_.stream.lock();
        if (client_.done() || server_.done()) {
            show_pending();
        }
        if (server && client_.done()) {
            // Not a reset, which could lose what the client sent before it went.
            server->finish();
        }
        if (!client || client_.ended) {
            held_.clear();
        } else if (cut_ && client_.finished) {
            reset(client_);
        } else if (!cut_ && delays_ == 0) {
            pass_to_client(*client);
        }
        if (client && (cut_ || !server || !server->backed_up())) {
            client->give_credit();
        }
        if (server && held_.empty() && (!client || !client->backed_up())) {
            server->give_credit();
        }
        count();
    }

    void pass_to_client(End& client) {
        if (!held_.empty()) {
            client.write(std::exchange(held_, {}));
            clients_turn_ = false;
        }
        if (server_.finished && (!server_.ended || client_.finished)) {
            client.finish();
        } else if (server_.ended && !client.backed_up()) {
            reset(client_);
        }
    }

    void count() {
        if (route_.backlog != nullptr) {
            const Backlog share{server_.done() ? 0 : 1, !server_.done() && unanswered_ ? 1 : 0};
            route_.backlog->open += share.open - counted_.open;
            route_.backlog->unanswered += share.unanswered - counted_.unanswered;
            counted_ = share;
        }
    }

    Scene& scene_;
    RelayRoute route_;
    /// Which start of the agent connected.
    std::int64_t start_;
    Side client_;
    Side server_;
    Backlog counted_;

    // About the latest call.
    std::size_t call_ = 0;
    json::array found_;
    const Fault* pending_ = nullptr;

    NeedleScan scan_;
    bool encrypted_ = false;
    bool clients_turn_ = false;
    bool unanswered_ = false;
    /// Nothing more passes either way.
    bool cut_ = false;
    int delays_ = 0;
    /// From the server, and not yet passed on. It gets no credit meanwhile.
    std::string held_;
    std::size_t discarded_ = 0;
};

} // namespace

void relay(Scene& scene, Channel& channel, std::uint32_t id, RelayRoute route) {
    std::make_shared<Relay>(scene, std::move(route))->open(channel, id);
}

} // namespace crashlab
