#include "core/trial/direction.hpp"

#include <crashlab/abi/command.h>

#include <crashlab/boundary.hpp>

#include "core/trial/box.hpp"
#include "core/trial/prober.hpp"

namespace crashlab {
namespace {

Box& agent_box(void* reach) {
    if (auto* box = static_cast<Reach*>(reach)->agent) {
        return *box;
    }
    throw failure("plugin_not_usable", "a director that acts has no agent's workspace");
}

crashlab_status put(void* reach, crashlab_bytes path, crashlab_bytes content, crashlab_sink sink) {
    return answer(sink, [&] { agent_box(reach).put_required_file(view(path), view(content)); });
}

crashlab_status read(void* reach, crashlab_bytes request, crashlab_sink content, crashlab_sink sink) {
    return answer(sink, [&] {
        auto fields = parse_object(view(request));
        fields["content"] = true;
        fields["list"] = true;
        std::string found;
        auto reading = agent_box(reach).channel().call(Op::read, fields, &found);
        content.write(content.context, bytes(found));
        return reading;
    });
}

crashlab_status request(void* reach, crashlab_bytes head, crashlab_bytes body, crashlab_sink content,
                        crashlab_sink sink) {
    return answer(sink, [&] {
        const auto fields = parse_object(view(head));
        const auto& services = static_cast<Reach*>(reach)->services;
        const auto service = services.find(text_at(fields, "of"));
        if (service == services.end()) {
            throw failure("plugin_not_usable", quote(text_at(fields, "of")) + " is not a service");
        }
        std::string found;
        auto reply = service->second->request(fields, view(body), found);
        content.write(content.context, bytes(found));
        return reply;
    });
}

template <typename Turn>
void give_stage(const crashlab_director* director, Turn turn, Reach& reach) {
    if (director != nullptr && director->*turn != nullptr) {
        const crashlab_stage stage{sizeof(crashlab_stage), &reach, put, read, request};
        ask(director->*turn, director->context, &stage);
    }
}

} // namespace

void Direction::set_up(Reach reach) const {
    give_stage(director, &crashlab_director::set_up, reach);
}

void Direction::output(bool is_stderr, std::string_view bytes) const {
    if (director != nullptr && director->output != nullptr) {
        ask(director->output, director->context, is_stderr ? 1 : 0, crashlab::bytes(bytes));
    }
}

void Direction::collect(Reach reach) const {
    give_stage(director, &crashlab_director::collect, reach);
}

bool Direction::acts() const {
    return director != nullptr && director->size > offsetof(crashlab_director, act) && director->act != nullptr;
}

void Direction::act(Reach reach) const {
    give_stage(director, &crashlab_director::act, reach);
}

} // namespace crashlab
