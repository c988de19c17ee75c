#pragma once

#include "core/gateway/dispatcher.hpp"

namespace crashlab {

/// All of the network that one box has: a resolver that knows only the declared names, and the fixtures' ports.
class Gateway {
  public:
    /// `from` names the box, unless it is the agent's.
    Gateway(Scene& scene, Channel& channel, Dispatcher& dispatcher, std::string from = {});

    /// Leaves `own_port` free, so that the box's server can take it on every address.
    void listen(int own_port = 0);
    /// Once that server listens: takes the port on the fixtures' addresses, unless the server has.
    void share_port(int own_port);
    /// Makes the agent's port appear on this box's loopback.
    void reach_agent(Upstream agent);

  private:
    using Serve = std::function<void(std::uint32_t stream)>;

    void listen_where(const std::function<bool(const Endpoint&)>& wanted, bool required);
    void listen_at(const Endpoint& endpoint, bool required, Serve serve);
    void resolve(const Frame& frame) const;
    /// Empty for a name that is not declared.
    [[nodiscard]] std::string address_of(std::string_view name) const;

    Scene& scene_;
    Channel& channel_;
    Dispatcher& dispatcher_;
    std::string from_;
    HttpServer server_;
    std::map<std::int64_t, Serve> listeners_;
};

} // namespace crashlab
