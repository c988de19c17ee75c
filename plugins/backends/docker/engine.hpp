#pragma once

#include "endpoint.hpp"

#include <crashlab/child_process.hpp>
#include <crashlab/http_client.hpp>
#include <crashlab/json.hpp>
#include <memory>

namespace crashlab::docker {

inline constexpr unsigned not_found = 404;
inline constexpr unsigned conflict = 409;
/// For calls that move a whole image.
inline constexpr std::chrono::minutes long_patience{30};

/// Both ends are close-on-exec.
std::pair<Descriptor, Descriptor> socket_pair();
json::value document_in(const HttpReply& reply);

/// An engine that has answered. Threads may share it.
class Engine {
  public:
    struct Reply : HttpReply {
        /// Carries `upgraded` to a remote engine.
        std::unique_ptr<ChildProcess> client;
    };

    /// Throws `unsupported` if none listens there, and a failure if it is broken.
    explicit Engine(Endpoint endpoint);

    /// Throws unless the status is a success or `expected`. The target has no API version.
    Reply call(HttpRequest request, std::initializer_list<unsigned> expected = {}) const;
    Reply post(std::string target, const json::object& body, std::initializer_list<unsigned> expected = {}) const;
    [[nodiscard]] json::value get(std::string target) const;
    /// For calls that report progress, and any error, as lines of JSON.
    void follow(HttpRequest request, const std::function<void(const json::object&)>& on_message) const;
    /// Returns once it is gone, whatever its state.
    void remove_container(const std::string& id) const;

    [[nodiscard]] bool is_podman() const { return !podman_version_.empty(); }
    /// False where the engine is known to refuse a container with a quota.
    [[nodiscard]] bool limits_cpus() const { return limits_cpus_; }

  private:
    [[nodiscard]] Reply exchange(const HttpRequest& request) const;
    [[nodiscard]] HttpReply greet() const;

    Endpoint endpoint_;
    std::string api_version_;
    std::string podman_version_;
    bool limits_cpus_ = true;
};

} // namespace crashlab::docker
