#include "core/gateway/tls.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <crashlab/text.hpp>
#include <mutex>

#include "core/scenario/runtime_trust.hpp"

namespace crashlab {
namespace {

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

std::string last_error() {
    const char* reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return reason != nullptr ? reason : "unknown cause";
}

template <typename Result>
Result require(Result result) {
    if (!result) {
        throw failure("harness_internal_error", "OpenSSL failed: " + last_error());
    }
    return result;
}

std::string drain(BIO* memory) {
    std::string bytes(BIO_ctrl_pending(memory), '\0');
    std::size_t count = 0;
    BIO_read_ex(memory, bytes.data(), bytes.size(), &count);
    return bytes;
}

using Extensions = std::initializer_list<std::pair<int, std::string>>;

/// A throw-away certificate authority, which certifies each served name when a client first asks for it.
class Authority {
  public:
    static Authority& instance() {
        // Never destroyed: OpenSSL is told not to clean up at exit, which would only cost time.
        static auto& authority =
            (OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_LOAD_CONFIG, nullptr), *new Authority());
        return authority;
    }

    [[nodiscard]] std::string pem() const {
        const Owned<BIO> memory(require(BIO_new(BIO_s_mem())), BIO_free_all);
        require(PEM_write_bio_X509(memory.get(), root_.get()));
        return drain(memory.get());
    }

    SSL* new_connection() {
        const std::scoped_lock lock(mutex_);
        if (!context_) {
            context_.reset(require(SSL_CTX_new(TLS_server_method())));
            SSL_CTX_set_num_tickets(context_.get(), 0);
            SSL_CTX_set_session_cache_mode(context_.get(), SSL_SESS_CACHE_OFF);
            SSL_CTX_set_cert_cb(context_.get(), choose_certificate, this);
            server_key_ = new_key();
        }
        return require(SSL_new(context_.get()));
    }

  private:
    Authority()
        : root_(
              certify("Test CA " + random_hex(8), root_key_.get(), nullptr,
                      {{NID_basic_constraints, "critical,CA:TRUE"}, {NID_key_usage, "critical,keyCertSign,cRLSign"}})) {
    }

    static Owned<EVP_PKEY> new_key() { return {require(EVP_EC_gen("P-256")), EVP_PKEY_free}; }

    /// With no issuer it signs itself. The key identifiers are for Python 3.13, which insists on them.
    Owned<X509> certify(const std::string& subject, EVP_PKEY* key, X509* issuer, Extensions extensions) {
        constexpr long day = 24L * 60 * 60;
        Owned<X509> certificate(require(X509_new()), X509_free);
        X509* made = certificate.get();
        issuer = issuer != nullptr ? issuer : made;
        require(X509_set_version(made, X509_VERSION_3));
        require(ASN1_INTEGER_set(X509_get_serialNumber(made), ++serial_));
        require(X509_gmtime_adj(X509_getm_notBefore(made), -day));
        require(X509_gmtime_adj(X509_getm_notAfter(made), 30 * day));
        require(X509_set_pubkey(made, key));
        require(X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                           reinterpret_cast<const unsigned char*>(subject.c_str()), -1, -1, 0));
        require(X509_set_issuer_name(made, X509_get_subject_name(issuer)));
        X509V3_CTX context;
        X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
        const Extensions identifiers{{NID_subject_key_identifier, "hash"},
                                     {NID_authority_key_identifier, "keyid:always"}};
        for (const auto& list : {identifiers, extensions}) {
            for (const auto& [kind, value] : list) {
                const Owned<X509_EXTENSION> extension(
                    require(X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str())), X509_EXTENSION_free);
                require(X509_add_ext(made, extension.get(), -1));
            }
        }
        require(X509_sign(made, root_key_.get(), EVP_sha256()));
        return certificate;
    }

    X509* certificate_for(const std::string& name) {
        constexpr std::size_t longest_common_name = 64;
        const std::scoped_lock lock(mutex_);
        if (!certificates_.contains(name)) {
            certificates_.emplace(name, certify(name.substr(0, longest_common_name), server_key_.get(), root_.get(),
                                                {{NID_subject_alt_name, (name == "127.0.0.1" ? "IP:" : "DNS:") + name},
                                                 {NID_key_usage, "critical,digitalSignature"},
                                                 {NID_ext_key_usage, "serverAuth"}}));
        }
        return certificates_.at(name).get();
    }

    static int choose_certificate(SSL* connection, void* argument) noexcept {
        auto& self = *static_cast<Authority*>(argument);
        try {
            // A client that connects by address sends no name.
            const char* sent = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
            std::string name = sent != nullptr ? sent : "127.0.0.1";
            std::ranges::transform(name, name.begin(), ascii_lower);
            const auto& serves_name = *static_cast<const TlsSession::NameCheck*>(SSL_get_app_data(connection));
            return serves_name(name) ? SSL_use_cert_and_key(connection, self.certificate_for(name),
                                                            self.server_key_.get(), nullptr, 1)
                                     : 0;
        } catch (const std::exception&) {
            return 0;
        }
    }

    std::mutex mutex_;
    long serial_ = 0;
    Owned<EVP_PKEY> root_key_ = new_key();
    Owned<X509> root_;
    Owned<EVP_PKEY> server_key_{nullptr, EVP_PKEY_free};
    Owned<SSL_CTX> context_{nullptr, SSL_CTX_free};
    std::map<std::string, Owned<X509>> certificates_;
};

} // namespace

Launch trusting_our_authority(Launch launch) {
    static const auto pem = Authority::instance().pem();
    constexpr const char* bundle = "/etc/ssl/certs/ca-certificates.crt";
    launch.trust_stores.insert({bundle, "/etc/ssl/cert.pem"});
    launch.trust_stores.merge(find_trust_stores(launch));
    const auto replaced = std::remove_if(launch.files.begin(), launch.files.end(), [&](const json::value& file) {
        return launch.trust_stores.contains(text_at(file.as_object(), "path"));
    });
    launch.files.erase(replaced, launch.files.end());
    for (const auto& path : launch.trust_stores) {
        launch.files.push_back(json::object{{"path", path}, {"text", pem}});
    }
    for (const auto* name : {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
                             "GIT_SSL_CAINFO", "AWS_CA_BUNDLE"}) {
        launch.env.emplace(name, bundle);
    }
    return launch;
}

TlsSession::TlsSession(const NameCheck& serves_name) : ssl_(Authority::instance().new_connection(), SSL_free) {
    SSL_set_bio(ssl_.get(), require(BIO_new(BIO_s_mem())), require(BIO_new(BIO_s_mem())));
    SSL_set_app_data(ssl_.get(), const_cast<NameCheck*>(&serves_name)); // NOLINT(*-const-cast): only read.
    SSL_set_accept_state(ssl_.get());
}

std::string TlsSession::decrypt(std::string_view bytes, std::string& plain) {
    std::size_t count = 0;
    BIO_write_ex(SSL_get_rbio(ssl_.get()), bytes.data(), bytes.size(), &count);
    std::array<char, 16384> block; // NOLINT(*-member-init): filled by SSL_read_ex.
    ERR_clear_error();
    while (SSL_read_ex(ssl_.get(), block.data(), block.size(), &count) == 1) {
        plain.append(block.data(), count);
    }
    const int error = SSL_get_error(ssl_.get(), 0);
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN ? "" : "TLS failed: " + last_error();
}

std::string TlsSession::encrypt(std::string_view plain) {
    std::size_t count = 0;
    SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &count);
    return take_output();
}

std::string TlsSession::close() {
    SSL_shutdown(ssl_.get());
    return take_output();
}

std::string TlsSession::take_output() {
    return drain(SSL_get_wbio(ssl_.get()));
}

} // namespace crashlab
