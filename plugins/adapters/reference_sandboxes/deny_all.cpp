#include "reference.hpp"

namespace crashlab {
namespace {

/// Starts, as `true` shows, and then does nothing that it is asked to.
struct DenyAll : ReferenceSandbox {
    static json::object wrap(const json::object& request) {
        return shell(text_at(request, "command") == "true" ? "true" : "echo deny-all: denied >&2; exit 1");
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::SandboxOf<crashlab::DenyAll>);
