#include "core/gateway/http.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <charconv>
#include <crashlab/text.hpp>

#include "core/gateway/tls.hpp"

namespace crashlab {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t max_held_bytes = std::size_t{96} << 20U;
/// Credit stops a live client well short of this; what a dead one left in its socket arrives regardless.
constexpr std::size_t max_unread_bytes = std::size_t{16} << 20U;
constexpr char tls_handshake = 0x16;

/// A share of the bodies that one box has the lab hold.
struct Charge {
    explicit Charge(std::shared_ptr<std::size_t> counter) : total(std::move(counter)) {}
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge() { set(0); }

    void set(std::size_t size) { *total += size - std::exchange(bytes, size); }

    std::shared_ptr<std::size_t> total;
    std::size_t bytes = 0;
};

std::string plain_host(std::string_view authority) {
    std::string host(authority.substr(authority.rfind('@') + 1));
    std::ranges::transform(host, host.begin(), ascii_lower);
    for (const std::string_view ending : {":80", ":443", "."}) {
        host.resize(host.size() - (host.ends_with(ending) ? ending.size() : 0));
    }
    return host;
}

std::shared_ptr<HttpRequest> to_request(http::request<http::string_body> message) {
    auto request = std::make_shared<HttpRequest>(
        HttpRequest{message.method_string(), plain_host(message[http::field::host]), message.target()});
    for (const auto& field : message) {
        request->headers.emplace_back(field.name_string(), field.value());
    }
    request->body = std::move(message.body());
    // A client that takes us for a proxy sends a whole URL.
    if (const auto scheme_end = request->target.find("://");
        !request->target.starts_with('/') && scheme_end != std::string::npos) {
        const auto rest = request->target.substr(scheme_end + 3);
        const auto path = std::min(rest.find_first_of("/?"), rest.size());
        request->host = plain_host(rest.substr(0, path));
        request->target = (rest.substr(path).starts_with('/') ? "" : "/") + rest.substr(path);
    }
    return request;
}

/// Stripe's Node SDK retries these without reading them, and then cannot exit until the server hangs up.
bool invites_retry(int status) {
    return status >= 500 || status == 409 || status == 429;
}

std::string chunk_header(std::size_t size) {
    std::array<char, 16> digits{};
    return std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), size, 16).ptr) + "\r\n";
}

class Connection final : public Stream, public Responder {
  public:
    Connection(Channel& channel, std::uint32_t id, const HttpServer& server) : Stream(channel, id), server_(server) {}

    void send(const HttpResponse& response) override {
        keep_alive_ = keep_alive_ && !invites_retry(response.status);
        auto bytes =
            head_of(response, head_only_ ? response.length.value_or(response.body.size()) : response.body.size());
        // One write for a small reply, and no copy of a large one.
        const auto body = has_body(response.status) ? std::string_view(response.body) : "";
        const auto with_head = std::min(body.size(), max_head_bytes);
        emit(bytes.append(body.substr(0, with_head)));
        emit(body.substr(with_head));
        complete();
    }

    void send_cut(const HttpResponse& response) override {
        const auto head = head_of(response, response.body.size());
        // With no body to cut, the cut falls in the status line: many clients take missing headers as complete.
        const bool bodiless = response.body.empty() || !has_body(response.status);
        emit(bodiless ? head.substr(0, head.find(' ') + 1) : head + response.body.substr(0, response.body.size() / 2));
        close();
    }

    void begin_stream(const HttpResponse& head) override {
        keep_alive_ = keep_alive_ && (speaks_chunks_ || head.length) && !invites_retry(head.status);
        streams_body_ = has_body(head.status);
        streams_chunks_ = speaks_chunks_ && !head.length;
        emit(head_of(head, head.length));
    }

    void stream(std::string_view bytes) override {
        if (streams_body_ && !bytes.empty()) {
            emit(streams_chunks_ ? chunk_header(bytes.size()).append(bytes).append("\r\n") : std::string(bytes));
        }
    }

    void end_stream() override {
        emit(streams_body_ && streams_chunks_ ? "0\r\n\r\n" : "");
        complete();
    }

    void drop() override {
        closed_ = true;
        reset();
    }

    [[nodiscard]] bool gone() const override { return ended() || peer_finished(); }
    [[nodiscard]] bool lost() const override { return ended(); }
    [[nodiscard]] bool behind() const override { return backed_up(); }

  private:
    void on_data(std::string_view bytes) override {
        if (!std::exchange(heard_, true) && bytes.starts_with(tls_handshake)) {
            tls_.emplace(server_.serves_name);
        }
        if (closed_) {
            // Read on, or a client still sending a refused body would never get to our answer.
            give_credit();
        } else if (!tls_) {
            unread_.append(bytes);
        } else {
            const auto problem = tls_->decrypt(bytes, unread_);
            write(tls_->take_output());
            if (!problem.empty()) {
                server_.on_rejected(problem);
                close();
            }
        }
        if (unread_.size() > max_unread_bytes) {
            server_.on_rejected("too much was sent without waiting for a reply");
            drop();
        }
        advance();
    }

    void on_change() override {
        if (answering_ && on_progress) {
            on_progress();
        }
        advance();
    }

    /// Takes requests one at a time, each only after the reply to the last has gone.
    void advance() {
        if (std::exchange(advancing_, true)) {
            return;
        }
        std::size_t used = 0;
        while (ready() && used < unread_.size() && parse(used)) {
        }
        unread_.erase(0, used);
        advancing_ = false;
        if (ready() && !gone()) {
            give_credit();
        } else if (ready()) {
            if (parser_ || !unread_.empty()) {
                server_.on_rejected("the connection closed in the middle of a request");
            }
            close();
        }
    }

    [[nodiscard]] bool ready() const { return !closed_ && !answering_ && !backed_up(); }

    /// False when it needs more bytes.
    bool parse(std::size_t& used) {
        if (!parser_) {
            // Some clients end a body with a spare line break.
            used = std::min(unread_.find_first_not_of("\r\n", used), unread_.size());
            if (used == unread_.size()) {
                return false;
            }
            parser_.emplace();
            parser_->header_limit(max_head_bytes);
            parser_->body_limit(max_body_bytes);
            charge_ = std::make_shared<Charge>(server_.held_bytes);
        }
        auto& parser = *parser_;
        const bool had_head = parser.is_header_done();
        boost::beast::error_code error;
        try {
            used += parser.put(boost::asio::const_buffer(unread_.data() + used, unread_.size() - used), error);
        } catch (const std::length_error&) {
            error = http::error::header_limit;
        }
        charge_->set(parser.get().body().size());
        if (error == http::error::need_more && unread_.size() - used <= max_head_bytes) {
            return false;
        }
        if (error == http::error::body_limit) {
            refuse(413, "the request's body is larger than 32 MiB");
        } else if (error == http::error::header_limit || error == http::error::need_more) {
            refuse(431, "the request's headers are larger than 60 KiB");
        } else if (error) {
            refuse(400, "malformed request: " + error.message());
        } else if (*server_.held_bytes > max_held_bytes) {
            refuse(413, "the requests in progress are larger than 96 MiB together");
        } else if (parser.is_done()) {
            accept(parser.release());
        } else if (!had_head && parser.is_header_done() &&
                   equals_ignoring_case(parser.get()[http::field::expect], "100-continue")) {
            emit("HTTP/1.1 100 Continue\r\n\r\n");
        }
        return true;
    }

    void accept(http::request<http::string_body> message) {
        parser_.reset();
        answering_ = true;
        keep_alive_ = message.keep_alive();
        speaks_chunks_ = message.version() >= 11;
        head_only_ = message.method() == http::verb::head;
        auto request = to_request(std::move(message));
        request->charge = std::move(charge_);
        server_.on_request(std::move(request), std::static_pointer_cast<Connection>(shared_from_this()));
    }

    void refuse(int status, const std::string& cause) {
        keep_alive_ = head_only_ = false;
        server_.on_rejected(cause);
        send({status, {{"Content-Type", "text/plain"}}, cause + "\n"});
    }

    [[nodiscard]] static bool allows_body(int status) { return status != 204 && status != 304; }
    [[nodiscard]] bool has_body(int status) const { return allows_body(status) && !head_only_; }

    [[nodiscard]] std::string head_of(const HttpResponse& response, std::optional<std::size_t> length) const {
        std::string head = "HTTP/1.1 " + std::to_string(response.status) + " ";
        head.append(reason_phrase(response.status)).append("\r\n");
        for (const auto& [name, value] : response.headers) {
            const auto field = http::string_to_field(name);
            if (field != http::field::content_length && field != http::field::transfer_encoding &&
                field != http::field::connection) {
                auto line = std::string(name).append(": ").append(value);
                std::ranges::replace_if(
                    line, [](char letter) { return letter == '\r' || letter == '\n' || letter == '\0'; }, ' ');
                head.append(line).append("\r\n");
            }
        }
        if (allows_body(response.status) && (length || speaks_chunks_)) {
            head += length ? "Content-Length: " + std::to_string(*length) + "\r\n" : "Transfer-Encoding: chunked\r\n";
        }
        return head +
               (!keep_alive_     ? "Connection: close\r\n"
                : speaks_chunks_ ? ""
                                 : "Connection: keep-alive\r\n") +
               "\r\n";
    }

    void emit(std::string_view bytes) {
        if (!closed_ && !bytes.empty()) {
            write(tls_ ? std::string_view(tls_->encrypt(bytes)) : bytes);
        }
    }

    void complete() {
        answering_ = false;
        if (!keep_alive_) {
            close();
        } else if (!advancing_) {
            // Not at once: the fixture that is replying must not be handed the next request meanwhile.
            loop().post([this, self = shared_from_this()] { advance(); });
        }
    }

    void close() {
        if (!std::exchange(closed_, true)) {
            parser_.reset();
            charge_.reset();
            write(tls_ ? tls_->close() : "");
            give_credit();
            finish();
        }
    }

    const HttpServer& server_;
    std::optional<TlsSession> tls_;
    std::optional<http::request_parser<http::string_body>> parser_;
    std::shared_ptr<Charge> charge_;
    std::string unread_;
    bool heard_ = false;
    bool advancing_ = false;
    bool answering_ = false;
    bool closed_ = false;
    // About the request being answered.
    bool keep_alive_ = false;
    bool speaks_chunks_ = true;
    bool head_only_ = false;
    bool streams_body_ = false;
    bool streams_chunks_ = false;
};

} // namespace

void serve_http(Channel& channel, std::uint32_t id, const HttpServer& server) {
    std::make_shared<Connection>(channel, id, server)->attach();
}

std::string_view reason_phrase(int status) {
    const auto known = http::int_to_status(static_cast<unsigned>(status));
    return known != http::status::unknown ? http::obsolete_reason(known) : "";
}

} // namespace crashlab
