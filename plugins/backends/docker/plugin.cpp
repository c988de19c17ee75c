// The `docker` and `podman` backends differ only in where they look for an engine.
#include "provider.hpp"

#include <crashlab/backend.hpp>

namespace crashlab::docker {
namespace {

struct NamedProvider : Provider {
    static constexpr const char* options = nullptr;
    explicit NamedProvider(const json::object& /*options*/) : Provider(CRASHLAB_PLUGIN_ID) {}
};

} // namespace
} // namespace crashlab::docker

CRASHLAB_PLUGIN(crashlab::BackendOf<crashlab::docker::NamedProvider>);
