#include "core/trial/direction.hpp"

#include <crashlab/abi/command.h>

#include <crashlab/boundary.hpp>

#include "core/trial/box.hpp"

namespace crashlab {
namespace {

crashlab_status put(void* box, crashlab_bytes path, crashlab_bytes content, crashlab_sink sink) {
    return answer(sink, [&] { static_cast<Box*>(box)->put_required_file(view(path), view(content)); });
}

crashlab_status read(void* box, crashlab_bytes request, crashlab_sink content, crashlab_sink sink) {
    return answer(sink, [&] {
        auto fields = parse_object(view(request));
        fields["content"] = true;
        std::string found;
        auto reading = static_cast<Box*>(box)->channel().call(Op::read, fields, &found);
        content.write(content.context, bytes(found));
        return reading;
    });
}

template <typename Turn>
void give_stage(const crashlab_director* director, Turn turn, Box& box) {
    if (director != nullptr && director->*turn != nullptr) {
        const crashlab_stage stage{sizeof(crashlab_stage), &box, put, read};
        ask(director->*turn, director->context, &stage);
    }
}

} // namespace

void Direction::set_up(Box& box) const {
    give_stage(director, &crashlab_director::set_up, box);
}

void Direction::output(bool is_stderr, std::string_view bytes) const {
    if (director != nullptr && director->output != nullptr) {
        ask(director->output, director->context, is_stderr ? 1 : 0, crashlab::bytes(bytes));
    }
}

void Direction::collect(Box& box) const {
    give_stage(director, &crashlab_director::collect, box);
}

} // namespace crashlab
