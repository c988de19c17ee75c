#pragma once

#include <crashlab/abi/base.h>

#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>
#include <type_traits>

// Both directions of a call across the ABI: exceptions become statuses, and statuses become exceptions.
namespace crashlab {

inline std::string_view view(crashlab_bytes bytes) {
    return {bytes.data, bytes.size};
}

inline crashlab_bytes bytes(std::string_view text) {
    return {text.data(), text.size()};
}

inline crashlab_status deliver_problem(crashlab_sink sink, const Problem& problem) {
    const json::object document{{"code", problem.code},
                                {"message", to_utf8(problem.what())},
                                {"pointer", problem.pointer},
                                {"details", problem.details}};
    sink.write(sink.context, bytes(json::serialize(document)));
    return problem.status;
}

/// The callee's side. `work` returns nothing, raw bytes as a string, or JSON.
template <typename Work>
crashlab_status answer(crashlab_sink sink, Work&& work) noexcept {
    try {
        using Result = decltype(work());
        if constexpr (std::is_void_v<Result>) {
            work();
        } else if constexpr (std::is_same_v<Result, std::string>) {
            sink.write(sink.context, bytes(work()));
        } else {
            sink.write(sink.context, bytes(json::serialize(work())));
        }
        return CRASHLAB_OK;
    } catch (const Problem& problem) {
        return deliver_problem(sink, problem);
    } catch (const std::exception& error) {
        return deliver_problem(sink, failure("harness_internal_error", error.what()));
    } catch (...) {
        return deliver_problem(sink, failure("harness_internal_error", "an unknown exception was thrown"));
    }
}

/// The caller's side. Calls `function(arguments..., sink)` and gives what the sink got.
template <typename Function, typename... Arguments>
std::string ask(Function function, Arguments... arguments) {
    std::string result;
    const crashlab_sink sink{
        &result, [](void* context, crashlab_bytes given) { *static_cast<std::string*>(context) = view(given); }};
    const crashlab_status status = function(arguments..., sink);
    if (status == CRASHLAB_OK) {
        return result;
    }
    const auto document = parse_object(result);
    Problem problem(status, text_at(document, "code"), text_at(document, "message"));
    problem.pointer = text_at(document, "pointer");
    problem.details = object_at(document, "details");
    throw Problem(std::move(problem));
}

} // namespace crashlab
