#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/basic_dynamic_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <crashlab/text.hpp>

#include "core/gateway/http.hpp"

namespace crashlab {
namespace {

namespace http = boost::beast::http;

/// A server is left to finish a change for a client that has died, unless it talks on past this.
constexpr std::size_t most_unread_bytes = std::size_t{1} << 20U;

/// These speak of one connection, not of the message.
bool is_hop_header(std::string_view name) {
    using http::field;
    const auto known = http::string_to_field(name);
    return known == field::connection || known == field::keep_alive || known == field::proxy_connection ||
           known == field::transfer_encoding || known == field::te || known == field::trailer ||
           known == field::upgrade || known == field::expect;
}

std::string head_of(const HttpRequest& request) {
    std::string head = request.method + " " + request.target + " HTTP/1.1\r\n";
    bool has_length = !request.body.empty();
    for (const auto& [name, value] : request.headers) {
        if (equals_ignoring_case(name, "content-length")) {
            has_length = true;
        } else if (!is_hop_header(name)) {
            head.append(name).append(": ").append(value).append("\r\n");
        }
    }
    if (has_length || may_change_state(request.method)) {
        head += "Content-Length: " + std::to_string(request.body.size()) + "\r\n";
    }
    return head + "Connection: close\r\n\r\n";
}

class Forward final : public Stream {
  public:
    Forward(Upstream to, const HttpRequest& request, std::shared_ptr<ReplySink> sink)
        : Stream(to), sink_(std::move(sink)), head_only_(request.method == "HEAD"),
          changes_state_(may_change_state(request.method)) {
        expect_reply();
    }

    /// Keeps pace with the client.
    void follow() {
        if (!sink_) {
            return;
        }
        // A server may give up a change when it sees the client go, and then its end could not be waited for.
        if (!changes_state_ && sink_->gone()) {
            finish();
        }
        if (!changes_state_ && sink_->lost()) {
            fail();
        } else if (!sink_->behind()) {
            give_credit();
        }
    }

  private:
    void expect_reply() {
        parser_.emplace();
        parser_->header_limit(max_head_bytes);
        parser_->body_limit(UINT64_MAX);
        parser_->skip(head_only_);
    }

    void on_data(std::string_view bytes) override {
        if (!sink_) {
            reset();
            return;
        }
        unread_by_client_ += sink_->lost() ? bytes.size() : 0;
        unparsed_.append(bytes);
        std::size_t used = 0;
        boost::beast::error_code error;
        while (!error && used < unparsed_.size() && !parser_->is_done()) {
            parse(used, error);
        }
        unparsed_.erase(0, used);
        pass_body();
        if (parser_->is_done()) {
            complete();
        } else if ((error && error != http::error::need_more) || unparsed_.size() > max_head_bytes ||
                   unread_by_client_ > most_unread_bytes) {
            fail();
        }
        follow();
    }

    void parse(std::size_t& used, boost::beast::error_code& error) {
        try {
            used += parser_->put(boost::asio::const_buffer(unparsed_.data() + used, unparsed_.size() - used), error);
        } catch (const std::length_error&) {
            error = http::error::header_limit;
        }
        if (error || announced_ || !parser_->is_header_done()) {
            return;
        }
        if (const auto status = parser_->get().result_int(); status / 100 == 1) {
            expect_reply();
        } else if (status < 200 || status > 599) {
            error = http::error::bad_status;
        } else {
            announce();
        }
    }

    void announce() {
        HttpResponse head{static_cast<int>(parser_->get().result_int())};
        for (const auto& field : parser_->get()) {
            if (!is_hop_header(field.name_string())) {
                head.headers.emplace_back(field.name_string(), field.value());
            }
        }
        if (const auto length = parser_->content_length()) {
            head.length = *length;
        }
        announced_ = true;
        sink_->begin_stream(head);
    }

    void pass_body() {
        if (auto& body = parser_->get().body(); body.size() > 0) {
            sink_->stream({static_cast<const char*>(body.data().data()), body.size()});
            body.clear();
        }
    }

    void on_change() override {
        if (!sink_ || (!peer_finished() && !ended())) {
            return;
        }
        if (announced_ && peer_finished() && parser_->need_eof()) {
            complete();
        } else {
            fail();
        }
    }

    void complete() {
        finish();
        std::exchange(sink_, nullptr)->end_stream();
    }

    void fail() {
        reset();
        std::exchange(sink_, nullptr)->drop();
    }

    std::shared_ptr<ReplySink> sink_;
    bool head_only_;
    bool changes_state_;
    bool announced_ = false;
    std::optional<http::response_parser<http::basic_dynamic_body<boost::beast::flat_buffer>>> parser_;
    std::string unparsed_;
    std::size_t unread_by_client_ = 0;
};

} // namespace

bool may_change_state(std::string_view method) {
    return method != "GET" && method != "HEAD" && method != "OPTIONS";
}

void forward_http(Upstream to, const HttpRequest& request, const std::shared_ptr<ReplySink>& sink) {
    const auto forward = std::make_shared<Forward>(to, request, sink);
    sink->on_progress = [weak = std::weak_ptr(forward)] {
        if (const auto alive = weak.lock()) {
            alive->follow();
        }
    };
    forward->attach();
    // Some servers take a small request with one read.
    const auto with_head = std::min(request.body.size(), max_head_bytes);
    forward->write(head_of(request).append(request.body, 0, with_head));
    forward->write(std::string_view(request.body).substr(with_head));
}

} // namespace crashlab
