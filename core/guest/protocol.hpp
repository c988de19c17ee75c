#pragma once

#include <crashlab/json.hpp>
#include <cstring>
#include <optional>
#include <stdexcept>

// The channel between the lab and the supervisor. A frame is four little-endian 32-bit words (operation, id,
// size of the JSON, size of the bytes), then a JSON object, then raw bytes; either may be empty. The
// supervisor takes frames in order, and exits when the channel closes.
//
// The lab picks odd ids, for requests and for the processes, listeners and streams that they make. The
// supervisor picks even ones, for accepted streams and trapped calls. Frames for an id that has ended are dropped.
namespace crashlab::guest {

enum class Op : std::uint32_t {
    // Requests. Each is answered by `done` or `failed` under the same id.

    /// First, once. {limits: {memory, processes, cpus, open_files?, file_size?}, enforce: [the limits that the
    /// backend leaves to the supervisor], nested} -> {controls, enforcement: {limit: how}}
    setup = 1,
    /// Writes beneath /workspace, making parents and following no link. {path, executable?, append?} + bytes,
    /// {path, link} or {path, directory: true} -> {}
    put,
    /// {path, max_bytes, content} -> any number of `data`, if `content`, then
    /// {state, size?, sha256?, beneath_file?}
    read,
    /// Takes the baseline of the protected paths. {globs} -> {}
    watch,
    /// {} -> {changes: [{path, change}], unknown: [{path, cause}], more: how many were left off the lists}
    changes,
    /// Looks through every writable place. {needles} -> {found: [{needle: index, path}], unreadable: [path]}
    search,
    /// {argv, env, cwd, lead, merge_output, list_edits, trap: {network, disk: [point patterns]}, warm: whether to adopt
    /// a fork of the box's template} -> {program: real path};
    /// then `output` and `exited` under the same id. When a lead process exits, every other one is killed.
    spawn,
    /// {address, port, udp?} -> {}; then `accepted`, or `datagram` under the same id.
    listen,
    /// Connects to the box's own loopback. {port} -> {}; the id then names a stream.
    dial,
    /// What the box has used so far. {} -> {cpu_us, peak_memory: bytes}
    usage,
    /// For a template, which sees the processes of other boxes: takes no more samples of the tree. {} -> {}
    stop_sampling,

    // From the lab, with no answer.

    /// Kills every process in the box but the supervisor.
    kill,
    /// Lets the trapped call with this id go on, or fails it. {errno?: number}
    resume,

    // Either way.

    /// Bytes on a stream.
    data,
    /// The sender has no more to write. A stream ends once each side has sent this, or either has sent `reset`.
    finish,
    /// Drops a stream at once, with a TCP reset.
    reset,
    /// The receiver has consumed this much more of a stream. {bytes}
    credit,
    /// On a UDP listener. {peer: opaque, echoed in the answer} + bytes
    datagram,

    // From the supervisor.

    done,
    /// {message, errno?}
    failed,
    /// {stream: "stdout" | "stderr"} + bytes
    output,
    /// {code} or {signal}. After a lead process, sent only once the whole tree is dead and all that it wrote to
    /// pipes and sockets has been passed on.
    exited,
    /// The frame's id names the new stream. {listener}
    accepted,
    /// A disk call waits for `resume`. {point}
    trapped,
    /// An address outside the box was refused. {address?, port?}
    blocked,
    /// What a lead with `list_edits` left changed in the workspace. Comes before `exited`. {files: [{path, change}]}
    edited,
    /// A `warm` lead has found that a cold start would have gone otherwise. Comes before `exited`.
    strayed,
    /// The tree went over a limit and is being killed. Comes before `exited`. {limit: memory or processes}
    exceeded,
};

/// For the JSON and for the bytes of one frame.
inline constexpr std::size_t max_part_size = std::size_t{4} << 20U;
/// A sender pauses once this much of a stream awaits credit.
inline constexpr std::size_t stream_window = std::size_t{512} << 10U;
/// A receiver gives credit in steps of at least this, so that small exchanges need none.
inline constexpr std::size_t credit_step = stream_window / 4;

struct Frame {
    Op op{};
    std::uint32_t id = 0;
    json::object fields;
    /// Points into the decoder's buffer.
    std::string_view bytes;
};

struct FrameHeader {
    std::uint32_t op, id, fields_size, bytes_size;
};

inline void append_frame(std::string& buffer, Op op, std::uint32_t id, const json::object& fields = {},
                         std::string_view bytes = {}) {
    const std::string text = fields.empty() ? std::string() : json::serialize(fields);
    if (text.size() > max_part_size || bytes.size() > max_part_size) {
        throw std::length_error("a message is too large for the box's channel");
    }
    const FrameHeader header{static_cast<std::uint32_t>(op), id, static_cast<std::uint32_t>(text.size()),
                             static_cast<std::uint32_t>(bytes.size())};
    buffer.append(reinterpret_cast<const char*>(&header), sizeof header).append(text).append(bytes);
}

/// Cuts untrusted bytes into frames, in bounded memory. Throws on any that are malformed.
class FrameDecoder {
  public:
    /// Ends the life of the frames already given out.
    void feed(std::string_view bytes) {
        buffer_.erase(0, used_).append(bytes);
        used_ = 0;
    }

    std::optional<Frame> next() {
        const auto rest = std::string_view(buffer_).substr(used_);
        FrameHeader header{};
        if (rest.size() < sizeof header) {
            return std::nullopt;
        }
        std::memcpy(&header, rest.data(), sizeof header);
        if (header.op == 0 || header.op > static_cast<std::uint32_t>(Op::exceeded) ||
            header.fields_size > max_part_size || header.bytes_size > max_part_size) {
            throw std::runtime_error("malformed frame on the box's channel");
        }
        const std::size_t size = sizeof header + header.fields_size + header.bytes_size;
        if (rest.size() < size) {
            return std::nullopt;
        }
        used_ += size;
        const auto text = rest.substr(sizeof header, header.fields_size);
        return Frame{static_cast<Op>(header.op), header.id, text.empty() ? json::object() : parse_object(text),
                     rest.substr(sizeof header + header.fields_size, header.bytes_size)};
    }

  private:
    std::string buffer_;
    std::size_t used_ = 0;
};

} // namespace crashlab::guest
