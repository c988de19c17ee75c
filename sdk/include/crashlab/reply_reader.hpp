#pragma once

#include <crashlab/abi/reply_reader.h>

#include <crashlab/fixture.hpp>

namespace crashlab {

/// Exported beside `FixtureOf<Fixture>`. `Fixture` also has `void begin_reply(std::uint64_t number, const Request&)`
/// and `json::object read_reply(std::uint64_t number, int status, std::string_view piece, bool is_last)`.
template <typename Fixture>
struct ReplyReaderOf {
    static constexpr const char* id = CRASHLAB_REPLY_READER;

    static constexpr crashlab_reply_reader table{
        sizeof(crashlab_reply_reader),
        [](void* instance, std::uint64_t number, const crashlab_request* request, crashlab_sink sink) {
            return answer(sink, [&] { static_cast<Fixture*>(instance)->begin_reply(number, Request(request)); });
        },
        [](void* instance, std::uint64_t number, std::int32_t status, crashlab_bytes piece, std::int32_t is_last,
           crashlab_sink sink) {
            return answer(sink, [&] {
                return static_cast<Fixture*>(instance)->read_reply(number, status, view(piece), is_last != 0);
            });
        }};
};

} // namespace crashlab
