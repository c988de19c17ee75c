#include "core/gateway/stream.hpp"

namespace crashlab {

void Stream::attach() {
    channel_.route(id_, [self = shared_from_this()](const Frame& frame) { self->receive(frame); });
}

void Stream::receive(const Frame& frame) {
    if (frame.op == Op::data) {
        owed_credit_ += frame.bytes.size();
        on_data(frame.bytes);
        return;
    }
    if (frame.op == Op::credit) {
        awaiting_credit_ -= std::min(awaiting_credit_, frame.fields.at("bytes").to_number<std::size_t>());
    } else if (frame.op == Op::finish) {
        peer_finished_ = true;
    } else if (frame.op != Op::done) {
        end();
    }
    send_queued();
    on_change();
}

std::size_t Stream::send_some(std::string_view bytes) {
    const auto allowed = bytes.substr(0, guest::stream_window - awaiting_credit_);
    if (!allowed.empty()) {
        channel_.send(Op::data, id_, {}, allowed);
        awaiting_credit_ += allowed.size();
    }
    return allowed.size();
}

void Stream::write(std::string_view bytes) {
    if (!ended_ && !finishing_) {
        queued_.append(bytes.substr(backed_up() ? 0 : send_some(bytes)));
    }
}

void Stream::send_queued() {
    if (ended_) {
        return;
    }
    queued_sent_ += send_some(std::string_view(queued_).substr(queued_sent_));
    if (queued_sent_ * 2 >= queued_.size()) {
        queued_ = queued_.substr(std::exchange(queued_sent_, 0));
    }
    if (finishing_ && !backed_up() && !std::exchange(finished_, true)) {
        channel_.send(Op::finish, id_);
    }
    if (finished_ && peer_finished_) {
        end();
    }
}

void Stream::finish() {
    finishing_ = true;
    send_queued();
}

void Stream::reset() {
    if (!ended_) {
        channel_.send(Op::reset, id_);
        end();
    }
}

void Stream::give_credit() {
    if (!ended_ && owed_credit_ >= guest::credit_step) {
        channel_.send(Op::credit, id_, {{"bytes", std::exchange(owed_credit_, 0)}});
    }
}

void Stream::end() {
    ended_ = true;
    queued_ = std::string();
    channel_.forget(id_);
}

} // namespace crashlab
