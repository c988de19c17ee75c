#pragma once

#include <memory>

#include "core/evidence/store.hpp"

struct evp_pkey_st;

// A signed directory holds a manifest of all its other files, and an Ed25519 signature of that manifest.
namespace crashlab {

inline constexpr const char* manifest_file = "manifest.txt";
inline constexpr const char* signature_file = "manifest.sig";

class SigningKey {
  public:
    /// Refuses anything but an Ed25519 private key in PEM, with no passphrase.
    explicit SigningKey(const fs::path& path);

    /// Signs what the directory holds, and the file that is about to complete it.
    void sign(const OutputDirectory& directory, const std::string& last_name, std::string_view last_content) const;
    [[nodiscard]] const std::string& pem() const { return pem_; }

  private:
    std::string pem_;
    std::shared_ptr<evp_pkey_st> key_;
};

class PublicKey {
  public:
    /// Refuses anything but an Ed25519 public key in PEM.
    explicit PublicKey(const fs::path& path);

    /// Every way in which the directory is not what this key signed.
    [[nodiscard]] std::vector<std::string> find_problems(const fs::path& directory) const;

  private:
    std::shared_ptr<evp_pkey_st> key_;
};

} // namespace crashlab
