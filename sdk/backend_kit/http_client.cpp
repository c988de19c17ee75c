#include <crashlab/http_client.hpp>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <boost/beast/http/basic_parser.hpp>
#include <crashlab/system.hpp>

namespace crashlab {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

constexpr std::size_t max_head_bytes = std::size_t{64} << 10U;
constexpr std::size_t max_kept_bytes = std::size_t{256} << 20U;

/// The server stopped reading, perhaps to say why.
struct Unheard {};

class Connection {
  public:
    Connection(int socket, std::chrono::milliseconds patience) : socket_(socket), patience_(patience) {}

    void send(std::string_view bytes) const {
        while (!bytes.empty()) {
            await(POLLOUT);
            const auto count = ::send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
            if (count < 0 && errno != EAGAIN) {
                throw Unheard{};
            }
            bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
        }
    }

    /// Empty at the end.
    [[nodiscard]] std::string receive(std::size_t most, int flags = 0) const {
        await(POLLIN);
        std::string bytes(most, '\0');
        const auto count = TEMP_FAILURE_RETRY(::recv(socket_, bytes.data(), most, flags));
        bytes.resize(static_cast<std::size_t>(checked(count, "read the reply")));
        return bytes;
    }

    /// Leaves what follows it in the socket.
    [[nodiscard]] std::string receive_head() const {
        constexpr std::string_view blank_line = "\r\n\r\n";
        std::string head;
        while (!head.ends_with(blank_line)) {
            const auto ahead = head + receive(4096, MSG_PEEK);
            if (ahead.size() == head.size() || ahead.size() > max_head_bytes) {
                throw std::runtime_error("the connection ended without a reply");
            }
            const auto end = ahead.find(blank_line);
            head += receive((end == std::string::npos ? ahead.size() : end + blank_line.size()) - head.size());
        }
        return head;
    }

  private:
    void await(short event) const {
        pollfd wanted{socket_, event, 0};
        if (checked(TEMP_FAILURE_RETRY(::poll(&wanted, 1, static_cast<int>(patience_.count()))), "poll") == 0) {
            throw std::runtime_error("no answer came in " + std::to_string(patience_.count() / 1000) + " seconds");
        }
    }

    int socket_;
    std::chrono::milliseconds patience_;
};

/// Only recent versions of Beast have this hook, so it cannot be marked as an override.
class ParserOfAnyBeast : public http::basic_parser<false> {
    [[maybe_unused]] void on_trailer_field_impl(http::field, Text, Text, error_code&) {}
};

class ReplyParser : public ParserOfAnyBeast {
  public:
    ReplyParser(const HttpRequest& request, HttpReply& reply) : request_(request), reply_(reply) {
        header_limit(max_head_bytes);
        body_limit(UINT64_MAX);
        eager(true);
        skip(request.method == "HEAD");
    }

    /// No bytes stand for the end of the connection.
    void feed(std::string_view bytes) {
        error_code error;
        if (bytes.empty()) {
            put_eof(error);
        }
        unparsed_ += bytes;
        while (!unparsed_.empty() && !error && !is_done()) {
            unparsed_.erase(0, put(boost::asio::const_buffer(unparsed_.data(), unparsed_.size()), error));
        }
        if (error && error != http::error::need_more) {
            throw std::runtime_error("the reply is cut short or is not HTTP: " + error.message());
        }
    }

  private:
    void on_response_impl(int status, Text, int, error_code&) override { reply_.status = status; }
    void on_field_impl(http::field, Text name, Text value, error_code&) override {
        std::string key = name;
        std::ranges::transform(key, key.begin(), ascii_lower);
        reply_.headers[key] = value;
    }
    std::size_t on_body_impl(Text piece, error_code& error) override {
        if (request_.read_body && reply_.ok()) {
            request_.read_body(piece);
        } else if (reply_.body.append(piece).size() > max_kept_bytes) {
            error = http::error::body_limit;
        }
        return piece.size();
    }
    std::size_t on_chunk_body_impl(std::uint64_t, Text piece, error_code& error) override {
        return on_body_impl(piece, error);
    }
    void on_request_impl(http::verb, Text, Text, int, error_code&) override {}
    void on_header_impl(error_code&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
    void on_chunk_header_impl(std::uint64_t, Text, error_code&) override {}
    void on_finish_impl(error_code&) override {}

    const HttpRequest& request_;
    HttpReply& reply_;
    std::string unparsed_;
};

std::string head_of(const HttpRequest& request) {
    auto headers = request.headers;
    headers.emplace("Host", "localhost");
    if (headers.contains("Upgrade")) {
        headers.emplace("Connection", "Upgrade");
    }
    if (request.write_body) {
        headers["Transfer-Encoding"] = "chunked";
    } else {
        headers["Content-Length"] = std::to_string(request.body.size());
    }
    std::string head;
    const auto add_line = [&](const std::string& line) {
        if (line.find_first_of("\r\n") != std::string::npos) {
            throw std::invalid_argument("a request's target or header holds a line break");
        }
        head.append(line).append("\r\n");
    };
    add_line(request.method + " " + request.target + " HTTP/1.1");
    for (const auto& [name, value] : headers) {
        add_line(name + ": " + value);
    }
    return head + "\r\n";
}

void send_request(const Connection& connection, const HttpRequest& request) {
    connection.send(head_of(request) + request.body);
    if (!request.write_body) {
        return;
    }
    request.write_body([&](std::string_view piece) {
        if (std::array<char, 24> size{}; !piece.empty()) {
            checked(std::snprintf(size.data(), size.size(), "%zx\r\n", piece.size()), "print");
            connection.send(std::string(size.data()).append(piece).append("\r\n"));
        }
    });
    connection.send("0\r\n\r\n");
}

} // namespace

Descriptor connect_unix(const std::string& path) {
    sockaddr_un address{AF_UNIX};
    if (path.copy(address.sun_path, sizeof address.sun_path - 1) < path.size()) {
        throw std::system_error(ENAMETOOLONG, std::generic_category(), "connect to " + path);
    }
    Descriptor socket(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
    checked(TEMP_FAILURE_RETRY(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)),
            "connect to", path);
    return socket;
}

HttpReply http_exchange(Descriptor socket, const HttpRequest& request) {
    const Connection connection(socket.get(), request.patience);
    try {
        send_request(connection, request);
    } catch (const Unheard&) {
        // The reply, or the lack of one, tells the rest.
    }
    HttpReply reply;
    ReplyParser parser(request, reply);
    parser.feed(connection.receive_head());
    if (constexpr unsigned switching_protocols = 101; reply.status == switching_protocols) {
        reply.upgraded = std::move(socket);
        return reply;
    }
    while (!parser.is_done()) {
        parser.feed(connection.receive(std::size_t{64} << 10U));
    }
    return reply;
}

std::string url_encoded(std::string_view text) {
    std::string encoded;
    for (const char letter : text) {
        const bool plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                           std::string_view("-._~").find(letter) != std::string_view::npos;
        encoded += plain ? std::string(1, letter) : "%" + to_hex({&letter, 1});
    }
    return encoded;
}

} // namespace crashlab
