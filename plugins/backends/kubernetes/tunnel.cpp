#include "tunnel.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <crashlab/text.hpp>
#include <thread>

namespace crashlab::kubernetes {
namespace {

namespace asio = boost::asio;
namespace websocket = boost::beast::websocket;
using boost::beast::error_code;
using Local = asio::local::stream_protocol;
using Socket = asio::basic_stream_socket<Local, asio::io_context::executor_type>;

/// Pings go out at half of this, which also keeps load balancers from dropping a quiet trial.
constexpr std::chrono::seconds most_silence{60};

// Each message starts with the number of its stream. For a forwarded port, the first on each holds only the port.
constexpr char data_stream = 0;
constexpr char forwarding_errors = 1;
constexpr char attachment_status = 3;
constexpr std::size_t port_size = 2;
constexpr std::string_view close_input("\xff\0", 2);

/// Copies between a websocket and our end of a socket pair, and lives until either has ended.
class Pump : public std::enable_shared_from_this<Pump> {
  public:
    Pump(asio::io_context& context, Descriptor far, Descriptor near, bool forwards,
         std::shared_ptr<Tunnel::Breach> breach)
        : far_(context.get_executor(), Local(), far.release()), near_(context.get_executor(), Local(), near.release()),
          forwards_(forwards), breach_(std::move(breach)) {}

    void start(const std::string& target) {
        far_.set_option(websocket::stream_base::timeout{most_silence, most_silence, true});
        far_.set_option(websocket::stream_base::decorator([forwards = forwards_](websocket::request_type& request) {
            request.set("Sec-WebSocket-Protocol", forwards ? "v4.channel.k8s.io" : "v5.channel.k8s.io");
        }));
        // The server takes each frame for a whole message.
        far_.auto_fragment(false);
        far_.binary(true);
        far_.write_buffer_bytes(outgoing_.size());
        far_.async_handshake(greeting_, "localhost", target, [self = shared_from_this()](error_code error) {
            if (error) {
                self->break_off(error.message() + " " + self->greeting_.body());
            } else {
                self->receive();
                self->read_near();
            }
        });
    }

  private:
    void receive() {
        incoming_.clear();
        far_.async_read(incoming_, [self = shared_from_this()](error_code error, std::size_t size) {
            error ? self->break_off(error.message())
                  : self->deliver({static_cast<const char*>(self->incoming_.data().data()), size});
        });
    }

    void deliver(std::string_view message) {
        if (!forwards_ && message.size() > 1 && message.front() == attachment_status) {
            message.find(R"("status":"Success")") != std::string_view::npos ? end() : break_off(message.substr(1));
            return;
        }
        if (!forwards_ || message.empty()) {
            receive();
            return;
        }
        const bool is_error = message.front() == forwarding_errors;
        const bool is_first = std::exchange(is_error ? errors_unopened_ : data_unopened_, false);
        message.remove_prefix(std::min(message.size(), is_first ? 1 + port_size : 1));
        if (is_error && !message.empty()) {
            break_off(message);
            return;
        }
        asio::async_write(near_, asio::buffer(message), [self = shared_from_this()](error_code error, std::size_t) {
            error ? self->end() : self->receive();
        });
    }

    void read_near() {
        near_.async_read_some(asio::buffer(outgoing_) + 1,
                              [self = shared_from_this()](error_code error, std::size_t size) {
                                  if (!error) {
                                      self->send({self->outgoing_.data(), size + 1});
                                  } else if (error == asio::error::eof && !self->forwards_) {
                                      self->send(close_input);
                                  } else {
                                      self->end();
                                  }
                              });
    }

    void send(std::string_view message) {
        const bool more = message.front() == data_stream;
        far_.async_write(asio::buffer(message), [self = shared_from_this(), more](error_code error, std::size_t) {
            // After a failure, `receive` passes on what the pod last said, and then meets it too.
            if (!error && more) {
                self->read_near();
            }
        });
    }

    void break_off(std::string_view cause) {
        if (near_.is_open()) {
            breach_->note(to_utf8(cause));
        }
        end();
    }

    void end() {
        error_code ignored;
        near_.close(ignored);
        far_.next_layer().close(ignored);
    }

    websocket::stream<Socket, false> far_;
    Socket near_;
    bool forwards_;
    std::shared_ptr<Tunnel::Breach> breach_;
    websocket::response_type greeting_;
    boost::beast::flat_buffer incoming_;
    std::array<char, std::size_t{64} << 10U> outgoing_{data_stream};
    bool data_unopened_ = true;
    bool errors_unopened_ = true;
};

} // namespace

struct Tunnels::Carrier {
    asio::io_context context;
    asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
    std::jthread thread{[this] { context.run(); }};
};

Tunnels::Tunnels(const Api& api) : api_(api), carrier_(std::make_unique<Carrier>()) {}

Tunnels::~Tunnels() {
    carrier_->context.stop();
}

Tunnel Tunnels::attach(const std::string& pod, const std::string& container) {
    return open(api_.path(Kind::pod, pod) + "/attach?stdin=true&stdout=true&container=" + container, false);
}

Tunnel Tunnels::forward(const std::string& pod, std::uint16_t port) {
    return open(api_.path(Kind::pod, pod) + "/portforward?ports=" + std::to_string(port), true);
}

Tunnel Tunnels::open(std::string target, bool forwards) {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    Tunnel tunnel{Descriptor(ends[0]), std::make_shared<Tunnel::Breach>()};
    Descriptor near(ends[1]);
    auto pump = std::make_shared<Pump>(carrier_->context, connect_unix(api_.proxy().socket()), std::move(near),
                                       forwards, tunnel.breach);
    asio::post(carrier_->context, [pump = std::move(pump), target = std::move(target)] { pump->start(target); });
    return tunnel;
}

} // namespace crashlab::kubernetes
