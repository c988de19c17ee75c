#include "reference.hpp"

namespace crashlab {
namespace {

/// Never starts.
struct Broken : ReferenceSandbox {
    static json::object wrap(const json::object& /*request*/) {
        return shell("echo broken: cannot start >&2; exit 70");
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::SandboxOf<crashlab::Broken>);
