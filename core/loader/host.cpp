#include "core/loader/host.hpp"

#include <crashlab/boundary.hpp>

#include "core/base/schema.hpp"
#include "core/base/system.hpp"
#include <crashlab/sha256.hpp>

namespace crashlab {

const crashlab_host& host_services() {
    static constexpr crashlab_host table{
        sizeof(crashlab_host), [](std::int32_t level, crashlab_bytes text) { log_line(level, view(text)); },
        [](crashlab_bytes data, crashlab_sink sink) {
            return answer(sink, [&] { return Sha256().add(view(data)).hex(); });
        },
        [](crashlab_bytes schema, crashlab_bytes document, crashlab_sink sink) {
            return answer(sink, [&] {
                json::array issues;
                for (const auto& issue : find_schema_issues(parse_json(view(schema)), parse_json(view(document)))) {
                    issues.push_back(json::object{{"pointer", issue.pointer}, {"message", issue.message}});
                }
                return issues;
            });
        }};
    return table;
}

} // namespace crashlab
