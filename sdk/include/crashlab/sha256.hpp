#pragma once

#include <openssl/sha.h>

#include <crashlab/system.hpp>

namespace crashlab {

// The EVP interface takes milliseconds to start, which is much of a short trial.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/// For more bytes than `sha256` should take at once. Needs `OpenSSL::Crypto`.
class Sha256 {
  public:
    Sha256() { SHA256_Init(&state_); }

    Sha256& add(std::string_view bytes) {
        SHA256_Update(&state_, bytes.data(), bytes.size());
        return *this;
    }

    /// Ends the computation.
    std::string hex() {
        std::string digest(SHA256_DIGEST_LENGTH, '\0');
        SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &state_);
        return to_hex(digest);
    }

  private:
    SHA256_CTX state_{};
};

#pragma GCC diagnostic pop

} // namespace crashlab
