#include "reference.hpp"

namespace crashlab {
namespace {

/// Will not start if a writable root is a link. Otherwise it confines nothing.
struct Refuser : ReferenceSandbox {
    static constexpr const char* description =
        R"({"reference": true, "refusal": {"exit": [78], "stderr": "refuser:"}})";

    static json::object wrap(const json::object& request) {
        const Policy policy(request);
        const auto is_link = [&](const std::string& root) { return flag_at(policy.place(root), "link"); };
        return shell(std::ranges::any_of(policy.texts("writable_roots"), is_link)
                         ? "echo refuser: a writable root is a link >&2; exit 78"
                         : text_at(request, "command"));
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::SandboxOf<crashlab::Refuser>);
