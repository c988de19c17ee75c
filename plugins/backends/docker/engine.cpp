#include "engine.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <crashlab/system.hpp>
#include <thread>

namespace crashlab::docker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_message_bytes = 2000;

std::string message_in(const std::string& body) {
    boost::system::error_code malformed;
    const auto document = json::parse(body, malformed);
    auto message = document.is_object() ? text_at(document.as_object(), "message", body) : body;
    message.erase(message.find_last_not_of('\n') + 1);
    return printable(message.substr(0, max_message_bytes));
}

std::string name_of(const HttpRequest& request) {
    return request.method + " " + request.target.substr(0, request.target.find('?'));
}

} // namespace

std::pair<Descriptor, Descriptor> socket_pair() {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

json::value document_in(const HttpReply& reply) {
    boost::system::error_code malformed;
    auto document = json::parse(reply.body, malformed);
    if (malformed) {
        throw failure("docker_response_invalid", "the engine answered " + quote(reply.body) + ", which is not JSON");
    }
    return document;
}

Engine::Engine(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
    auto headers = greet().headers;
    api_version_ = headers["api-version"];
    podman_version_ = headers["libpod-api-version"];
    if (::strverscmp(api_version_.c_str(), "1.41") < 0 || headers["ostype"] == "windows") {
        throw unsupported("docker_engine_unavailable", "the engine at " + printable(endpoint_.address) +
                                                           " is not Docker 20.10, Podman 4.3 or later, on Linux");
    }
    if (is_podman()) {
        // Docker drops a limit that it cannot hold, which shows in the container. Podman may not.
        const auto controllers = texts_at(object_at(get("/libpod/info").as_object(), "host"), "cgroupControllers");
        limits_cpus_ = std::ranges::count(controllers, "cpu") > 0;
    }
}

HttpReply Engine::greet() const {
    const auto place = printable(endpoint_.address);
    try {
        auto reply = exchange({.target = "/_ping", .patience = 20s});
        if (!reply.ok() || !reply.headers.contains("api-version")) {
            throw std::runtime_error("status " + std::to_string(reply.status) + ", " + quote(message_in(reply.body)));
        }
        return reply;
    } catch (const std::exception& error) {
        const auto* system = dynamic_cast<const std::system_error*>(&error);
        const int cause = system != nullptr ? system->code().value() : 0;
        if (std::ranges::count(std::array{ENOENT, ENOTDIR, ECONNREFUSED, EACCES}, cause) == 0) {
            throw failure("docker_response_invalid", "the engine at " + place + " does not work: " + error.what());
        }
        const std::string remedy = endpoint_.remote() ? "install the " + endpoint_.client + " client"
                                   : cause == EACCES  ? "get access to its socket"
                                   : endpoint_.client == "podman"
                                       ? "run `systemctl --user start podman.socket`, or set CONTAINER_HOST"
                                       : "start Docker, or set DOCKER_HOST";
        throw unsupported("docker_engine_unavailable",
                          "no engine can be reached at " + place + " (" + error.what() + "); " + remedy);
    }
}

Engine::Reply Engine::exchange(const HttpRequest& request) const {
    if (!endpoint_.remote()) {
        return {http_exchange(connect_unix(endpoint_.socket_path()), request)};
    }
    // The client knows the user's TLS files and SSH settings.
    auto [ours, theirs] = socket_pair();
    const Descriptor errors(checked(::memfd_create("errors", MFD_CLOEXEC), "memfd_create"));
    auto client = std::make_unique<ChildProcess>(
        std::vector<std::string>{endpoint_.client, "system", "dial-stdio"},
        ChildProcess::Settings{
            .input = theirs.get(), .output = theirs.get(), .errors = errors.get(), .own_group = true});
    theirs.reset();
    try {
        return {http_exchange(std::move(ours), request), std::move(client)};
    } catch (const Problem&) {
        throw;
    } catch (const std::exception& error) {
        ::lseek(errors.get(), 0, SEEK_SET);
        const auto said = read_all(errors.get(), "the client's errors", max_message_bytes);
        throw std::runtime_error(said.empty() ? error.what() : message_in(said));
    }
}

Engine::Reply Engine::call(HttpRequest request, std::initializer_list<unsigned> expected) const {
    const auto name = name_of(request);
    request.target.insert(0, "/v" + (request.target.starts_with("/libpod/") ? podman_version_ : api_version_));
    Reply reply;
    try {
        reply = exchange(request);
    } catch (const Problem&) {
        throw;
    } catch (const std::exception& error) {
        throw failure("docker_command_failed", "the engine did not answer " + name + ": " + error.what());
    }
    if (!reply.ok() && !reply.upgraded && std::ranges::count(expected, reply.status) == 0) {
        throw failure("docker_command_failed", "the engine refused " + name + ": " + message_in(reply.body));
    }
    return reply;
}

Engine::Reply Engine::post(std::string target, const json::object& body,
                           std::initializer_list<unsigned> expected) const {
    return call({"POST", std::move(target), {{"Content-Type", "application/json"}}, json::serialize(body)}, expected);
}

json::value Engine::get(std::string target) const {
    return document_in(call({.target = std::move(target)}));
}

void Engine::follow(HttpRequest request, const std::function<void(const json::object&)>& on_message) const {
    std::string unread;
    request.patience = long_patience;
    request.read_body = [&, name = name_of(request)](std::string_view piece) {
        unread += piece;
        for (auto end = unread.find('\n'); end != std::string::npos; end = unread.find('\n')) {
            const auto message = parse_object(unread.substr(0, end));
            unread.erase(0, end + 1);
            if (message.contains("error") || message.contains("errorDetail")) {
                const auto cause = text_at(object_at(message, "errorDetail"), "message", text_at(message, "error"));
                throw failure("docker_command_failed", name + " failed: " + message_in(cause));
            }
            on_message(message);
        }
    };
    call(std::move(request));
}

void Engine::remove_container(const std::string& id) const {
    const auto path = "/containers/" + id;
    const HttpRequest request{"DELETE", path + "?force=1&v=1"};
    // A conflict means that someone else is removing it.
    for (int tries = 0; tries < 100 && call(request, {not_found, conflict}).status == conflict; ++tries) {
        std::this_thread::sleep_for(100ms);
    }
    if (call({.target = path + "/json"}, {not_found}).status != not_found) {
        throw failure("docker_command_failed", "the engine still has the container " + id);
    }
}

} // namespace crashlab::docker
