#include "plugins/backends/ssh/message.hpp"
#include "plugins/backends/ssh/multiplexer.hpp"

#include <thread>

#include "tests/unit/catch.hpp"

namespace crashlab::ssh {
namespace {

/// One end of a link, running.
struct End {
    explicit End(const Descriptor& link, Multiplexer::Acceptor acceptor = {})
        : streams(Descriptor(::dup(link.get())), Descriptor(::dup(link.get())), std::move(acceptor)) {}
    End(const End&) = delete;
    End& operator=(const End&) = delete;
    ~End() { streams.stop(); }

    Descriptor dial(const std::string& label) {
        auto [ours, theirs] = stream_pair();
        set_patience(ours.get(), std::chrono::seconds(30));
        streams.carry(std::move(theirs), label);
        return std::move(ours);
    }

    Multiplexer streams;
    std::jthread thread{[this] { streams.run(); }};
};

std::string frame(std::uint32_t kind, std::uint32_t stream, std::uint32_t size, std::size_t bytes = 0) {
    const std::array header{kind, stream, size};
    return std::string(reinterpret_cast<const char*>(header.data()), sizeof header).append(bytes, 'x');
}

TEST_CASE("a stream that nobody reads holds up its own writer and no other stream") {
    const auto link = stream_pair();
    auto stalled = stream_pair();
    auto lively = stream_pair();
    End far(link.second, [&](auto label) { return std::move(label == "stalled" ? stalled.second : lively.second); });
    End near(link.first);
    auto writer = near.dial("stalled");
    const auto talker = near.dial("lively");

    std::string sent;
    for (int round = 0; round < 200; ++round) {
        const std::string block(std::size_t{64} << 10U, static_cast<char>(round));
        const auto count = ::send(writer.get(), block.data(), block.size(), MSG_DONTWAIT);
        sent.append(block, 0, static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
        send_message(talker.get(), "ping");
        REQUIRE(receive_message(lively.first.get(), 4) == "ping");
        send_message(lively.first.get(), "pong");
        REQUIRE(receive_message(talker.get(), 4) == "pong");
    }
    CHECK(sent.size() >= std::size_t{1} << 20U);
    CHECK(sent.size() < std::size_t{4} << 20U);
    writer.reset();
    CHECK((read_all(stalled.first.get(), "the stream") == sent));
}

TEST_CASE("a peer that breaks the rules ends the link, and every stream with it") {
    std::string flood;
    for (int count = 0; count < 64; ++count) {
        flood += frame(2, 1, 65536, 65536);
    }
    const auto opens_a_stream = frame(1, 7, 0);
    const auto gives_unearned_credit = frame(3, 1, 1);
    for (const auto& bytes : {flood, opens_a_stream, gives_unearned_credit, frame(2, 1, 1U << 30U), frame(99, 0, 0)}) {
        auto link = stream_pair();
        End near(link.first);
        link.first.reset();
        const auto stream = near.dial("");
        std::array<std::uint32_t, 3> opening{};
        receive_bytes(link.second.get(), opening.data(), sizeof opening);
        ::send(link.second.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
        near.thread.join();
        CHECK(near.streams.ending() == "it sent something malformed");
        CHECK(read_all(stream.get(), "the stream").size() <= std::size_t{1} << 20U);
    }
}

} // namespace
} // namespace crashlab::ssh
