#pragma once

#include "core/gateway/dispatcher.hpp"

namespace crashlab {

/// All of the network that one box has: a resolver that knows only the declared names, and the fixtures' ports.
class Gateway {
  public:
    Gateway(Scene& scene, Channel& channel, Dispatcher& dispatcher);

    void listen() const;

  private:
    void resolve(const Frame& frame) const;
    /// Empty for a name that is not declared.
    [[nodiscard]] std::string address_of(std::string_view name) const;

    Scene& scene_;
    Channel& channel_;
    HttpServer server_;
};

} // namespace crashlab
