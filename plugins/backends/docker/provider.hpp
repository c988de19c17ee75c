#pragma once

#include "container.hpp"
#include "layers.hpp"

namespace crashlab::docker {

class Provider {
  public:
    using Box = Container;

    /// `client` is "docker" or "podman".
    explicit Provider(const std::string& client);

    json::object describe();
    std::unique_ptr<Container> open(const json::object& specification, int inputs);
    json::object prepare(const json::object& request);
    json::object reclaim();

  private:
    struct Session {
        explicit Session(const Endpoint& endpoint) : engine(endpoint), layers(engine) {}

        Engine engine;
        Layers layers;
    };

    Session& session();

    Endpoint endpoint_;
    OnceEach<std::shared_ptr<Session>> session_;
    /// A tag that moves during a run keeps its first meaning.
    OnceEach<BaseImage> images_;
    BoxContents contents_{BoxContents::Layout::image};
};

} // namespace crashlab::docker
