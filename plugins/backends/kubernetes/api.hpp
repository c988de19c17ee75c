#pragma once

#include "proxy.hpp"

#include <crashlab/http_client.hpp>
#include <crashlab/problem.hpp>

namespace crashlab::kubernetes {

using Clock = std::chrono::steady_clock;

enum class Kind { pod, policy };

/// The API server's "no".
struct Refusal : Problem {
    Refusal(unsigned code_of_reply, const std::string& message)
        : Problem(failure("cluster_failed", message)), http_status(code_of_reply) {}

    unsigned http_status;
};

/// The API server, in one namespace. Threads may share it. A request is repeated while the server is busy or away for
/// a moment.
class Api {
  public:
    explicit Api(const json::object& options) : proxy_(options) {}

    [[nodiscard]] const Proxy& proxy() const { return proxy_; }
    /// Of the collection, or of one of its objects.
    [[nodiscard]] std::string path(Kind kind, const std::string& name = {}) const;

    /// Gives the object as it was admitted. Its name must be one that nobody else would choose.
    json::object create(Kind kind, const json::object& object) const;
    [[nodiscard]] json::object list(Kind kind, const std::string& label_selector = {}) const;
    void annotate(Kind kind, const std::string& name, const json::object& annotations) const;
    /// Gives false if it was not there.
    bool remove(Kind kind, const std::string& name) const;
    /// By the server's clock, in seconds since 1970.
    [[nodiscard]] std::int64_t now() const;

  private:
    HttpReply send(const HttpRequest& request) const;

    Proxy proxy_;
};

inline const json::object& metadata_of(const json::value& object) {
    return object_at(object.as_object(), "metadata");
}

inline std::string name_of(const json::value& object) {
    return text_at(metadata_of(object), "name");
}

/// The trial is run again.
inline Problem lost(const std::string& how) {
    return failure("box_lost", how);
}

} // namespace crashlab::kubernetes
