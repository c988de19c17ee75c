#include "core/trial/prober.hpp"

#include <crashlab/text.hpp>

#include "core/gateway/http.hpp"
#include "core/trial/process.hpp"

namespace crashlab {
namespace {

constexpr std::size_t max_answer_bytes = std::size_t{16} << 20U;

/// Grows with the wait, so that asking costs a slow starter little CPU and makes it late by a fiftieth at most.
/// Trying a port that is not open yet costs the starter nothing, so that is done more often.
Loop::Clock::duration pause_after(Loop::Clock::duration waited, bool listening) {
    using std::chrono::milliseconds;
    return std::clamp<Loop::Clock::duration>(waited / (listening ? 50 : 500), milliseconds(2), milliseconds(50));
}

/// An answer on its way. Frames may come for it after the wait is over.
struct Pending final : ReplySink {
    void add(std::string& text, std::string_view bytes) {
        too_long = too_long || text.size() + bytes.size() > max_answer_bytes;
        text.append(too_long ? "" : bytes);
    }

    void end(const std::string& problem) {
        answer.problem = too_long ? "gave more than 16 MiB" : problem;
        ended = true;
    }

    void begin_stream(const HttpResponse& head) override { status = head.status; }
    void stream(std::string_view bytes) override { add(answer.output, bytes); }
    void end_stream() override { end(status / 100 == 2 ? "" : "was answered with status " + std::to_string(status)); }
    void drop() override { end("got no whole HTTP reply"); }
    [[nodiscard]] bool gone() const override { return too_long; }
    [[nodiscard]] bool lost() const override { return too_long; }
    [[nodiscard]] bool behind() const override { return false; }

    Answer answer;
    int status = 0;
    bool too_long = false;
    bool ended = false;
};

/// A reply of any status, of which only the start is wanted.
struct Capped final : ReplySink {
    explicit Capped(std::size_t max_bytes) : room(max_bytes) {}

    void begin_stream(const HttpResponse& head) override { reply = head; }
    void stream(std::string_view bytes) override {
        truncated = truncated || bytes.size() > room - reply.body.size();
        reply.body += bytes.substr(0, room - reply.body.size());
    }
    void end_stream() override { whole = true; }
    void drop() override { dropped = true; }
    [[nodiscard]] bool gone() const override { return truncated; }
    [[nodiscard]] bool lost() const override { return truncated; }
    [[nodiscard]] bool behind() const override { return false; }

    std::size_t room;
    HttpResponse reply;
    bool truncated = false;
    bool whole = false;
    bool dropped = false;
};

/// Refuses what would end a part of a request's head early.
std::string head_part(std::string_view text, std::string_view delimiters) {
    if (std::ranges::any_of(text, [&](unsigned char byte) {
            return byte < ' ' || delimiters.find(static_cast<char>(byte)) != std::string_view::npos;
        })) {
        throw failure("plugin_not_usable", "a request to a service has a character that HTTP does not allow there");
    }
    return std::string(text);
}

/// By lower-case name. The values of a repeated one are joined, cookies as a client would send them back.
json::object joined(const Headers& headers) {
    json::object values;
    for (auto [name, value] : headers) {
        std::ranges::transform(name, name.begin(), ascii_lower);
        if (const auto [earlier, added] = values.emplace(name, to_utf8(value)); !added) {
            earlier->value().as_string().append(name == "set-cookie" ? "; " : ", ").append(to_utf8(value));
        }
    }
    return values;
}

} // namespace

std::string tell_end_of(std::string_view what, std::string_view output) {
    constexpr std::size_t max_bytes = 600;
    output = output.substr(0, output.find_last_not_of(" \r\n") + 1);
    output.remove_prefix(output.size() - std::min(output.size(), max_bytes));
    return output.empty() ? "" : "; " + std::string(what) + " ends with " + quote(output, max_bytes);
}

bool Prober::port_accepts() {
    std::optional<bool> accepted;
    const auto id = channel_.open(Op::dial, {{"port", server_.port}},
                                  [&](const Frame& frame) { accepted = accepted.value_or(frame.op == Op::done); });
    channel_.await([&] { return accepted.has_value(); });
    channel_.forget(id);
    channel_.send(Op::finish, id);
    return *accepted;
}

Answer Prober::ask(const Probe& probe, Deadline deadline) {
    const auto pending = std::make_shared<Pending>();
    if (probe.argv.empty()) {
        const auto host = std::string(loopback_address) + ":" + std::to_string(server_.port);
        forward_http({&channel_, server_.port}, {probe.method, host, probe.target, {{"Host", host}, {"Accept", "*/*"}}},
                     pending);
    } else {
        ++*running_commands_;
        channel_.open(Op::spawn, {{"argv", to_array(probe.argv)}, {"env", launch_.env}},
                      [pending, running = running_commands_, &channel = channel_](const Frame& frame) {
                          auto& answer = pending->answer;
                          if (frame.op == Op::output) {
                              pending->add(text_at(frame.fields, "stream") == "stderr" ? answer.errors : answer.output,
                                           frame.bytes);
                          } else if (frame.op != Op::done) {
                              pending->end(
                                  frame.op != Op::exited ? "could not start (" + text_at(frame.fields, "message") + ")"
                                  : integer_at(frame.fields, "code", -1) != 0 ? describe_ending(ending_of(frame))
                                                                              : "");
                              --*running;
                              channel.forget(frame.id);
                          }
                      });
    }
    channel_.loop().run_until([&] { return pending->ended; }, deadline);
    return pending->answer;
}

json::object Prober::request(const json::object& head, std::string_view body, std::string& content) {
    const auto host = std::string(loopback_address) + ":" + std::to_string(server_.port);
    HttpRequest sent{head_part(text_at(head, "method"), " "),
                     host,
                     head_part(text_at(head, "target"), " "),
                     {{"Host", host}},
                     std::string(body)};
    for (const auto& header : object_at(head, "headers")) {
        sent.headers.emplace_back(head_part(header.key(), " :"), head_part(text_of(header.value()), ""));
    }
    const std::chrono::milliseconds timeout(integer_at(head, "timeout_ms"));
    const auto sink = std::make_shared<Capped>(std::min<std::size_t>(integer_at(head, "max_bytes"), max_answer_bytes));
    forward_http({&channel_, server_.port}, sent, sink);
    channel_.loop().run_until([&] { return sink->whole || sink->truncated || sink->dropped; },
                              Loop::Clock::now() + timeout);
    if (!sink->whole && !sink->truncated) {
        return {{"problem", sink->dropped ? "got no whole HTTP reply"
                                          : "got no whole reply within " + std::to_string(timeout.count()) + " ms"}};
    }
    content = sink->reply.body;
    return {{"status", sink->reply.status}, {"headers", joined(sink->reply.headers)}, {"truncated", sink->truncated}};
}

std::optional<std::string> Prober::find_obstacle(bool& listening, Deadline deadline) {
    listening = listening || port_accepts();
    if (!listening) {
        return "nothing listens on port " + std::to_string(server_.port);
    }
    const auto answer = server_.ready ? ask(*server_.ready, deadline) : Answer{.problem = ""};
    return answer.problem.empty() ? std::nullopt : std::optional("`ready` " + answer.problem);
}

std::optional<std::string> Prober::await_ready(const std::function<bool()>& given_up, Deadline deadline) {
    bool listening = server_.port == 0;
    const auto began = Loop::Clock::now();
    auto obstacle = find_obstacle(listening, deadline);
    while (
        obstacle &&
        !channel_.loop().run_until(given_up, Loop::Clock::now() + pause_after(Loop::Clock::now() - began, listening)) &&
        Loop::Clock::now() < deadline) {
        // A try that the deadline cut short says less than the one before it.
        if (auto next = find_obstacle(listening, deadline); !next || Loop::Clock::now() < deadline) {
            obstacle = std::move(next);
        }
    }
    return obstacle;
}

void Prober::stop_commands() {
    if (*running_commands_ > 0) {
        channel_.send(Op::kill, 0);
        channel_.await([this] { return *running_commands_ == 0; });
    }
}

} // namespace crashlab
