#include "core/guest/protocol.hpp"

#include "tests/unit/catch.hpp"
#include "tests/unit/random.hpp"

#include <crashlab/text.hpp>

using namespace crashlab;
using namespace crashlab::guest;

namespace {

std::string raw_frame(const FrameHeader& header, std::string_view rest = {}) {
    return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(rest);
}

/// Decodes bytes that arrive in pieces of random sizes, and encodes the frames again.
std::string pass_through(std::string_view bytes, test::Random& random) {
    FrameDecoder decoder;
    std::string again;
    while (!bytes.empty()) {
        const auto piece = bytes.substr(0, 1 + random.below(40));
        bytes.remove_prefix(piece.size());
        decoder.feed(piece);
        while (const auto frame = decoder.next()) {
            append_frame(again, frame->op, frame->id, frame->fields, frame->bytes);
        }
    }
    return again;
}

std::optional<Frame> first_frame(FrameDecoder& decoder, std::string_view bytes) {
    decoder.feed(bytes);
    return decoder.next();
}

} // namespace

TEST_CASE("a frame is four little-endian words, the JSON and the bytes") {
    using namespace std::string_view_literals;
    std::string bytes;
    append_frame(bytes, Op::put, 0x0107, {{"a", 1}}, "\0z"sv);
    CHECK(bytes == "\2\0\0\0\7\1\0\0\7\0\0\0\2\0\0\0{\"a\":1}\0z"sv);

    FrameDecoder decoder;
    const auto frame = first_frame(decoder, bytes);
    REQUIRE(frame);
    CHECK(frame->op == Op::put);
    CHECK(frame->id == 0x0107);
    CHECK(integer_at(frame->fields, "a") == 1);
    CHECK(frame->bytes == "\0z"sv);
    CHECK_FALSE(decoder.next());
}

TEST_CASE("frames survive being cut anywhere") {
    test::Random random;
    std::string bytes;
    for (std::uint32_t id = 0; id < 500; ++id) {
        const auto op = static_cast<Op>(1 + random.below(static_cast<std::size_t>(Op::exceeded)));
        const auto fields = random.below(2) == 0 ? json::object() : json::object{{"path", to_utf8(random.bytes(20))}};
        append_frame(bytes, op, id, fields, random.bytes(30));
    }
    CHECK(pass_through(bytes, random) == bytes);
}

TEST_CASE("a wrong header is refused before its body arrives") {
    constexpr auto data = static_cast<std::uint32_t>(Op::data);
    constexpr std::uint32_t largest = max_part_size;
    const std::vector<FrameHeader> headers{{0, 1, 0, 0},
                                           {UINT32_MAX, 1, 0, 0},
                                           {data, 1, largest + 1, 0},
                                           {data, 1, 0, largest + 1},
                                           {data, 1, UINT32_MAX, UINT32_MAX}};
    for (const auto& header : headers) {
        FrameDecoder decoder;
        CHECK_THROWS(first_frame(decoder, raw_frame(header)));
    }
    FrameDecoder decoder;
    CHECK_FALSE(first_frame(decoder, raw_frame({data, 1, largest, largest})));
}

TEST_CASE("the fields must be one JSON object") {
    for (const std::string& text : {std::string("[]"), std::string("{"), std::string("{}{}"),
                                    std::string("{\"a\":\"\xff\"}"), "{\"a\":" + std::string(100000, '[')}) {
        FrameDecoder decoder;
        CHECK_THROWS(first_frame(decoder, raw_frame({1, 1, static_cast<std::uint32_t>(text.size()), 0}, text)));
    }
}

TEST_CASE("a frame that is too large is not written in part") {
    std::string bytes = "earlier";
    CHECK_THROWS_AS(append_frame(bytes, Op::data, 1, {}, std::string(max_part_size + 1, 'x')), std::length_error);
    CHECK(bytes == "earlier");
}
