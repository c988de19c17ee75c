#pragma once

#include <openssl/types.h>

#include <functional>
#include <memory>

#include "core/scenario/plan.hpp"

namespace crashlab {

/// Adds what makes a program trust the gateway. The authority is made for this process, and its key never
/// leaves the lab's memory.
Launch trusting_our_authority(Launch launch);

/// The server's side of one TLS connection, with no I/O of its own.
class TlsSession {
  public:
    using NameCheck = std::function<bool(std::string_view name)>;

    /// The check must outlive the session.
    explicit TlsSession(const NameCheck& serves_name);

    /// Appends what the bytes decrypt to. Gives the cause if the connection cannot go on.
    std::string decrypt(std::string_view bytes, std::string& plain);
    // These give the bytes to send.
    std::string encrypt(std::string_view plain);
    std::string close();
    std::string take_output();

  private:
    std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

} // namespace crashlab
