#include "endpoint.hpp"

#include <crashlab/http_client.hpp>
#include <crashlab/sha256.hpp>

namespace crashlab::docker {
namespace {

constexpr std::string_view unix_scheme = "unix://";

std::string variable(const char* name) {
    const char* value = ::secure_getenv(name);
    return value != nullptr ? value : "";
}

json::object read_settings(const fs::path& path) {
    try {
        return parse_object(read_file(path, std::size_t{4} << 20U));
    } catch (const std::exception& error) {
        throw unsupported("docker_context_unavailable", "cannot use " + path.string() + ": " + error.what());
    }
}

std::string docker_address() {
    if (auto host = variable("DOCKER_HOST"); !host.empty()) {
        return host;
    }
    const fs::path directory =
        variable("DOCKER_CONFIG").empty() ? variable("HOME") + "/.docker" : variable("DOCKER_CONFIG");
    auto context = variable("DOCKER_CONTEXT");
    if (std::error_code absent; context.empty() && fs::exists(directory / "config.json", absent)) {
        context = text_at(read_settings(directory / "config.json"), "currentContext");
    }
    if (context.empty() || context == "default") {
        return "unix:///var/run/docker.sock";
    }
    const auto path = directory / "contexts/meta" / Sha256().add(context).hex() / "meta.json";
    if (std::error_code absent; !fs::exists(path, absent)) {
        throw unsupported("docker_context_unavailable",
                          "there is no Docker context " + quote(context) + " in " + directory.string());
    }
    return text_at(object_at(object_at(read_settings(path), "Endpoints"), "docker"), "Host");
}

bool is_podman_socket(const Endpoint& endpoint) {
    try {
        return !endpoint.remote() && http_exchange(connect_unix(endpoint.socket_path()), {.target = "/_ping"})
                                         .headers.contains("libpod-api-version");
    } catch (const std::exception&) {
        return false;
    }
}

std::string podman_address() {
    if (auto host = variable("CONTAINER_HOST"); !host.empty()) {
        return host;
    }
    if (auto host = variable("DOCKER_HOST"); is_podman_socket({host})) {
        return host;
    }
    const auto own =
        variable("XDG_RUNTIME_DIR").empty() ? "/run/user/" + std::to_string(::geteuid()) : variable("XDG_RUNTIME_DIR");
    return std::string(unix_scheme) + (::geteuid() == 0 ? "/run" : own) + "/podman/podman.sock";
}

} // namespace

bool Endpoint::remote() const {
    return !address.starts_with(unix_scheme);
}

std::string Endpoint::socket_path() const {
    return address.substr(unix_scheme.size());
}

Endpoint find_endpoint(const std::string& client) {
    return {client == "podman" ? podman_address() : docker_address(), client};
}

} // namespace crashlab::docker
