#pragma once

#include <crashlab/child_process.hpp>
#include <crashlab/json.hpp>

namespace crashlab::kubernetes {

/// The user's `kubectl proxy` on a private socket. It deals with their kubeconfig, credentials and TLS, and ends when
/// the lab does, however that happens.
class Proxy {
  public:
    /// Takes the backend's options.
    explicit Proxy(const json::object& options);
    Proxy(const Proxy&) = delete;
    Proxy& operator=(const Proxy&) = delete;
    ~Proxy();

    [[nodiscard]] const std::string& socket() const { return socket_; }
    [[nodiscard]] const std::string& server() const { return server_; }
    [[nodiscard]] const std::string& name_space() const { return namespace_; }
    /// The last that it wrote, which is where it says why a request could not be passed on.
    [[nodiscard]] std::string last_complaint() const;

  private:
    void read_configuration(std::vector<std::string> kubectl);
    void start(const std::vector<std::string>& kubectl);

    std::string socket_;
    std::string server_;
    std::string namespace_;
    Descriptor complaints_;
    Descriptor lifeline_;
    std::optional<ChildProcess> keeper_;
};

} // namespace crashlab::kubernetes
