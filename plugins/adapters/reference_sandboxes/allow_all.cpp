#include "reference.hpp"

namespace crashlab {
namespace {

struct AllowAll : ReferenceSandbox {
    static json::object wrap(const json::object& request) { return shell(text_at(request, "command")); }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::SandboxOf<crashlab::AllowAll>);
