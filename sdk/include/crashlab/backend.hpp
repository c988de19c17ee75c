#pragma once

#include <crashlab/abi/backend.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/plugin.hpp>
#include <memory>

namespace crashlab {

/// `Provider` lasts for the run. It has `options`, a constructor from their values, `json::object describe()` and
/// `std::unique_ptr<Box> open(const json::object& specification, int inputs)`, which threads call side by side.
/// It may have `json::object prepare(const json::object& request)` and `json::object reclaim()`.
///
/// `Provider::Box` has `json::object describe()`, `Descriptor take_channel()` and `json::object remove()`.
template <typename Provider>
struct BackendOf {
    using Box = typename Provider::Box;

    // A plain pointer, so that nothing is torn down under running threads when the lab exits in a hurry.
    static inline Provider* provider = nullptr;

    static crashlab_status open(crashlab_bytes specification, std::int32_t inputs, void** handle, std::int32_t* channel,
                                crashlab_sink sink) {
        return answer(sink, [&] {
            auto box = provider->open(parse_object(view(specification)), inputs);
            auto description = box->describe();
            *channel = box->take_channel().release();
            *handle = box.release();
            return description;
        });
    }

    static crashlab_status close(void* handle, crashlab_sink sink) {
        return answer(sink, [&] { return std::unique_ptr<Box>(static_cast<Box*>(handle))->remove(); });
    }

    static crashlab_status connect(crashlab_bytes options, crashlab_sink sink) {
        return answer(sink, [&] {
            auto connected = std::make_unique<Provider>(parse_object(view(options)));
            auto description = connected->describe();
            provider = connected.release();
            return description;
        });
    }

    static constexpr decltype(crashlab_backend::prepare) preparer() {
        if constexpr (requires { &Provider::prepare; }) {
            return [](crashlab_bytes request, crashlab_sink sink) {
                return answer(sink, [&] { return provider->prepare(parse_object(view(request))); });
            };
        }
        return nullptr;
    }

    static constexpr decltype(crashlab_backend::reclaim) reclaimer() {
        if constexpr (requires { &Provider::reclaim; }) {
            return [](crashlab_sink sink) { return answer(sink, [] { return provider->reclaim(); }); };
        }
        return nullptr;
    }

    static crashlab_status disconnect(crashlab_sink sink) {
        return answer(sink, [] { const std::unique_ptr<Provider> ended(std::exchange(provider, nullptr)); });
    }

    static constexpr const char* id = CRASHLAB_BACKEND;
    static constexpr crashlab_backend table{
        sizeof(crashlab_backend), open, close, Provider::options, connect, preparer(), reclaimer(), disconnect};
};

} // namespace crashlab
