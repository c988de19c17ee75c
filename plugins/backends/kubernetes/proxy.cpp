#include "proxy.hpp"

#include <sys/mman.h>

#include <crashlab/system.hpp>

namespace crashlab::kubernetes {
namespace {

/// Runs its arguments until its input ends, then removes the directory $0.
constexpr const char* keeper_script = R"("$@" & exec >/dev/null; read -r _; kill $!; wait; rm -r "$0")";

} // namespace

Proxy::Proxy(const json::object& options) : complaints_(checked(::memfd_create("kubectl", MFD_CLOEXEC), "memfd")) {
    std::vector<std::string> kubectl{"kubectl"};
    if (const auto context = text_at(options, "context"); !context.empty()) {
        kubectl.push_back("--context=" + context);
    }
    read_configuration(kubectl);
    // `kubectl config view` takes no notice of its own --namespace.
    if (auto chosen = text_at(options, "namespace"); !chosen.empty()) {
        namespace_ = std::move(chosen);
    }
    start(kubectl);
}

Proxy::~Proxy() {
    lifeline_.reset();
    keeper_->wait();
}

/// With no server configured, kubectl would try localhost:8080. This step reaches none.
void Proxy::read_configuration(std::vector<std::string> kubectl) {
    kubectl.insert(kubectl.end(), {"config", "view", "--minify", "--output=json"});
    Pipe output;
    std::optional<ChildProcess> viewer;
    try {
        viewer.emplace(kubectl, ChildProcess::Settings{.output = output.writing.get(), .errors = complaints_.get()});
    } catch (const std::system_error& error) {
        throw unsupported("box_unavailable",
                          "the kubernetes backend needs kubectl on the PATH: " + error.code().message());
    }
    output.writing.reset();
    const auto text = read_all(output.reading.get(), "kubectl's output");
    const auto configuration = viewer->wait() == 0 ? parse_object(text) : json::object();
    for (const auto& cluster : array_at(configuration, "clusters")) {
        server_ = text_at(object_at(cluster.as_object(), "cluster"), "server");
    }
    for (const auto& context : array_at(configuration, "contexts")) {
        namespace_ = text_at(object_at(context.as_object(), "context"), "namespace", "default");
    }
    if (server_.empty()) {
        throw unsupported("box_unavailable",
                          "kubectl has no cluster to use; set KUBECONFIG or --context. " + last_complaint());
    }
}

void Proxy::start(const std::vector<std::string>& kubectl) {
    Pipe input;
    Pipe output;
    // Whoever can reach the socket acts as the user. A socket's path must be short, as TMPDIR need not be.
    std::string directory = "/tmp/crashlab-kubectl-XXXXXX";
    checked(::mkdtemp(directory.data()) != nullptr ? 0 : -1, "make", directory);
    socket_ = directory + "/socket";
    std::vector<std::string> words{"/bin/sh", "-c", keeper_script, directory};
    words.insert(words.end(), kubectl.begin(), kubectl.end());
    words.insert(words.end(), {"proxy", "--unix-socket=" + socket_, "--reject-paths=/exec$"});
    keeper_.emplace(words,
                    ChildProcess::Settings{input.reading.get(), output.writing.get(), complaints_.get(), {}, true});
    lifeline_ = std::move(input.writing);
    output.writing.reset();
    // It prints one line, once it listens.
    if (read_all(output.reading.get(), "kubectl's output", 0).empty()) {
        lifeline_.reset();
        keeper_->wait();
        throw failure("cluster_failed", "kubectl proxy did not start: " + last_complaint());
    }
}

std::string Proxy::last_complaint() const {
    constexpr off_t most = 2000;
    struct stat status {};
    ::fstat(complaints_.get(), &status);
    std::string text(most, '\0');
    const auto count = ::pread(complaints_.get(), text.data(), text.size(), std::max<off_t>(status.st_size - most, 0));
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    text.resize(text.find_last_not_of('\n') + 1);
    return to_utf8(text.substr(text.rfind('\n') + 1));
}

} // namespace crashlab::kubernetes
