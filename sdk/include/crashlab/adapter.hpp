#pragma once

#include <crashlab/abi/adapter.h>

#include <crashlab/plugin.hpp>

namespace crashlab {

/// `Adapter` has `schema` and `static json::object plan(const json::object& request, const Project&)`.
template <typename Adapter>
struct AdapterOf {
    static constexpr const char* id = CRASHLAB_ADAPTER;
    static constexpr crashlab_adapter table{
        sizeof(crashlab_adapter), Adapter::schema,
        [](crashlab_bytes request, const crashlab_project* project, crashlab_sink sink) {
            return answer(sink, [&] { return Adapter::plan(parse_object(view(request)), Project(project)); });
        }};
};

} // namespace crashlab
