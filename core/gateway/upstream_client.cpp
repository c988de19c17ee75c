#include "core/gateway/upstream_client.hpp"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/url/parse.hpp>
#include <optional>

namespace crashlab {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Error = boost::system::error_code;

constexpr std::chrono::seconds time_to_connect{15};
/// A model may think for long before its first byte.
constexpr std::chrono::seconds longest_silence{600};
constexpr std::chrono::milliseconds time_to_notice_stop{50};
constexpr std::size_t max_reply_bytes = std::size_t{16} << 20U;
constexpr std::uint32_t max_reply_head_bytes = 32U << 10U;

class Connection {
  public:
    Connection(const UpstreamAddress& address, std::stop_token stop) : stop_(std::move(stop)) {
        const auto endpoints = tcp::resolver(context_).resolve(address.host, address.port);
        for (const auto& entry : endpoints) {
            if (address.loopback && !entry.endpoint().address().is_loopback()) {
                throw std::runtime_error("its name does not resolve to loopback");
            }
        }
        require(wait(time_to_connect, [&](auto done) {
            asio::async_connect(socket_, endpoints, [done](Error error, const tcp::endpoint&) { done(error, 0); });
        }));
        if (address.secure) {
            shake_hands(address.host);
        }
    }

    void write(std::string_view bytes) {
        const asio::const_buffer buffer(bytes.data(), bytes.size());
        require(wait(longest_silence, [&](auto done) {
            tls_ ? asio::async_write(*tls_, buffer, done) : asio::async_write(socket_, buffer, done);
        }));
    }

    /// Empty at the end.
    std::string_view read() {
        const auto error = wait(longest_silence, [&](auto done) {
            tls_ ? tls_->async_read_some(asio::buffer(block_), done)
                 : socket_.async_read_some(asio::buffer(block_), done);
        });
        if (error != asio::error::eof) {
            require(error);
        }
        return {block_.data(), transferred_};
    }

  private:
    static void require(const Error& error) {
        if (error) {
            throw std::runtime_error(error.message());
        }
    }

    void shake_hands(const std::string& host) {
        auto& trust = trust_.emplace(asio::ssl::context::tls_client);
        trust.set_default_verify_paths();
        trust.set_verify_mode(asio::ssl::verify_peer);
        auto* session = tls_.emplace(socket_, trust).native_handle();
        const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1;
        if (SSL_set_min_proto_version(session, TLS1_2_VERSION) != 1 ||
            (!is_address &&
             (SSL_set1_host(session, host.c_str()) != 1 || SSL_set_tlsext_host_name(session, host.c_str()) != 1))) {
            throw std::runtime_error("TLS could not be set up");
        }
        const auto error = wait(time_to_connect, [&](auto done) {
            tls_->async_handshake(asio::ssl::stream_base::client, [done](Error result) { done(result, 0); });
        });
        if (const auto verified = SSL_get_verify_result(session); verified != X509_V_OK) {
            throw std::runtime_error(std::string("its certificate was refused (") +
                                     X509_verify_cert_error_string(verified) +
                                     "); to trust an authority of your own, set SSL_CERT_FILE");
        }
        require(error);
    }

    template <typename Start>
    Error wait(std::chrono::seconds patience, Start start) {
        result_.reset();
        start([this](Error error, std::size_t count) {
            result_ = error;
            transferred_ = count;
        });
        const auto deadline = std::chrono::steady_clock::now() + patience;
        context_.restart();
        while (!result_) {
            if (stop_.stop_requested() || std::chrono::steady_clock::now() > deadline) {
                return asio::error::timed_out;
            }
            context_.run_one_for(time_to_notice_stop);
        }
        return *result_;
    }

    std::stop_token stop_;
    asio::io_context context_;
    tcp::socket socket_{context_};
    std::optional<asio::ssl::context> trust_;
    std::optional<asio::ssl::stream<tcp::socket&>> tls_;
    std::optional<Error> result_;
    std::size_t transferred_ = 0;
    std::array<char, 16384> block_{};
};

std::string spell(const UpstreamAddress& address, const UpstreamRequest& request) {
    auto text = "POST " + request.target + " HTTP/1.1\r\nHost: " + address.authority + "\r\n";
    for (const auto& [name, value] : request.headers) {
        if ((name + value).find_first_of("\r\n") != std::string::npos) {
            throw std::runtime_error("a header holds a line break");
        }
        text.append(name).append(": ").append(value).append("\r\n");
    }
    return text + "Content-Length: " + std::to_string(request.body.size()) +
           "\r\nAccept-Encoding: identity\r\nConnection: close\r\n\r\n" + request.body;
}

} // namespace

UpstreamAddress::UpstreamAddress(const std::string& url) {
    const auto parsed = boost::urls::parse_uri(url);
    if (!parsed || (parsed->scheme() != "http" && parsed->scheme() != "https") || parsed->encoded_host().empty() ||
        parsed->has_userinfo() || parsed->has_query() || parsed->has_fragment() ||
        (parsed->has_port() && parsed->port_number() == 0)) {
        // It is not shown, as it may hold a password.
        throw std::invalid_argument("the upstream must be a URL like https://HOST/v1, with no user, query or fragment");
    }
    secure = parsed->scheme() == "https";
    host = parsed->host_address();
    const std::string usual_port = secure ? "443" : "80";
    port = parsed->has_port() ? std::to_string(parsed->port_number()) : usual_port;
    authority = std::string(parsed->encoded_host_and_port());
    path = std::string(parsed->encoded_path());
    path.erase(path.find_last_not_of('/') + 1);
    Error is_name;
    const auto number = asio::ip::make_address(host, is_name);
    loopback = is_name ? host == "localhost" : number.is_loopback();
}

int post_upstream(const UpstreamAddress& address, const UpstreamRequest& request, const OnUpstreamBytes& on_bytes,
                  const std::stop_token& stop) {
    Connection connection(address, stop);
    connection.write(spell(address, request));
    http::response_parser<http::string_body> parser;
    parser.header_limit(max_reply_head_bytes);
    parser.body_limit(max_reply_bytes);
    std::string unparsed;
    while (!parser.is_done()) {
        const auto bytes = connection.read();
        Error error;
        if (bytes.empty()) {
            if (!parser.is_header_done()) {
                throw std::runtime_error("it closed the connection without a reply");
            }
            parser.put_eof(error);
        }
        unparsed.append(bytes);
        while (!error && !unparsed.empty() && !parser.is_done()) {
            unparsed.erase(0, parser.put(asio::buffer(unparsed), error));
        }
        if ((error && error != http::error::need_more) || unparsed.size() > max_reply_bytes) {
            throw std::runtime_error("its reply is broken: " + error.message());
        }
        if (auto& body = parser.get().body(); !body.empty()) {
            on_bytes(static_cast<int>(parser.get().result_int()), body);
            body.clear();
        }
    }
    return static_cast<int>(parser.get().result_int());
}

} // namespace crashlab
