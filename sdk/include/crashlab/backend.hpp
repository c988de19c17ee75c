#pragma once

#include <crashlab/abi/backend.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/plugin.hpp>
#include <memory>

namespace crashlab {

/// `Box` has a constructor from `(const json::object& specification, int inputs)`, `json::object describe()`,
/// `Descriptor take_channel()` and `json::object remove()`.
template <typename Box>
struct BackendOf {
    static constexpr const char* id = CRASHLAB_BACKEND;
    static constexpr crashlab_backend table{
        sizeof(crashlab_backend),
        [](crashlab_bytes specification, std::int32_t inputs, void** handle, std::int32_t* channel,
           crashlab_sink sink) {
            return answer(sink, [&] {
                auto box = std::make_unique<Box>(parse_object(view(specification)), inputs);
                auto description = box->describe();
                *channel = box->take_channel().release();
                *handle = box.release();
                return description;
            });
        },
        [](void* handle, crashlab_sink sink) {
            return answer(sink, [&] { return std::unique_ptr<Box>(static_cast<Box*>(handle))->remove(); });
        }};
};

} // namespace crashlab
