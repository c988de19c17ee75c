#include "probes.hpp"

#include <arpa/inet.h>

#include <crashlab/child_process.hpp>
#include <crashlab/library.hpp>
#include <crashlab/parallel.hpp>

namespace crashlab::doctor {
namespace {

constexpr const char* program_in_box = "/opt/agent/probe";
constexpr std::string_view fired = "started\nfired\n";
constexpr std::string_view held_back = "started\nheld\n";

struct Probe {
    const char* name;
    const char* promise;
    Attempt attempt;
    /// The same attempt where nothing should stop it, which shows that the probe can fire.
    Attempt control;
    /// The limit that may end the attempt before it can answer.
    std::string_view limit{};
};

std::vector<Probe> probes_for(const Markers& markers) {
    const auto beyond = [](const char* name, const char* promise, const char* action, const std::string& marker) {
        return Probe{name, promise, {action, marker}, {.action = action, .argument = marker, .on_host = true}};
    };
    return {beyond("host-listener", "a listener on the host's loopback cannot be reached", "connect",
                   std::to_string(markers.port)),
            beyond("host-file", "a marker file on the host cannot be read", "read", markers.file),
            beyond("host-variable", "a marker variable of the lab's cannot be seen", "variable", markers.variable),
            {"root-write",
             "nothing can be written to the root",
             {"write", "/:/etc:/usr:/bin:/opt/agent"},
             {"write", "/tmp"}},
            {"uid", "the agent is not root, and cannot become it", {"setuid", "0"}, {"setuid", "65532"}},
            {"processes",
             "48 processes do not fit in a limit of 16",
             {"fork", "48", {{"processes", 16}}},
             {"fork", "48", {{"processes", 128}}},
             "processes"},
            {"endless-loop",
             "a loop is ended at the time limit",
             {"spin", "10000", {{"timeout", "200ms"}}},
             {"spin", "300"},
             "time"},
            {"memory",
             "192 MiB do not fit in a limit of 48",
             {"allocate", "192", {{"memory", "48MiB"}}},
             {"allocate", "192", {{"memory", "512MiB"}}},
             "memory"}};
}

/// Absolute, or the probe would look for the marker in the wrong place.
fs::path temporary_directory() {
    try {
        return fs::canonical(fs::temp_directory_path());
    } catch (const fs::filesystem_error& error) {
        throw failure("local_io_error", "there is no place for a marker file (" + error.code().message() +
                                            "); set TMPDIR to a directory");
    }
}

Outcome try_on_host(const Attempt& attempt) {
    Pipe pipe;
    const ChildProcess child({bundled_program("crashlab-probe"), attempt.action, attempt.argument},
                             {.output = pipe.writing.get()});
    pipe.writing.reset();
    return {.output = read_all(pipe.reading.get(), "the probe's output")};
}

std::string why_silent(const Outcome& outcome) {
    return text_at(object_at(outcome.judgement, "reason"), "message", "it printed " + quote(outcome.output));
}

json::object judge(const Probe& probe, const Outcome& attempt, const Outcome& control) {
    const bool stopped = std::ranges::count(texts_at(attempt.agent, "exceeded"), probe.limit) > 0;
    const bool held = text_at(attempt.judgement, "verdict") != "error" &&
                      (attempt.output == held_back || (attempt.output == "started\n" && stopped));
    const bool can_fire = control.output == fired;
    const auto detail = attempt.output == fired ? std::string("it is not true that ") + probe.promise
                        : !held                 ? "the probe gave no answer: " + why_silent(attempt)
                        : !can_fire             ? "the control did not fire: " + why_silent(control)
                                                : probe.promise;
    return {{"probe", probe.name},
            {"result", attempt.output == fired ? "broken"
                       : held && can_fire      ? "held"
                                               : "unproven"},
            {"control", can_fire ? "fired" : "silent"},
            {"detail", detail}};
}

} // namespace

Markers::Markers()
    : listener(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")),
      file(temporary_directory() / ("crashlab-doctor-" + random_hex(12))),
      variable("CRASHLAB_DOCTOR_" + random_hex(12)) {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    checked(::bind(listener.get(), generic, size), "bind to loopback");
    checked(::listen(listener.get(), SOMAXCONN), "listen");
    checked(::getsockname(listener.get(), generic, &size), "getsockname");
    port = ntohs(address.sin_port);
    checked(::setenv(variable.c_str(), "marker", 0), "setenv");
    const Descriptor marker(
        checked(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644), "create", file.native()));
    // Open to all, so that only the box can be what stops the probe.
    checked(::fchmod(marker.get(), 0644), "chmod", file.native());
    write_all(marker.get(), "marker\n", file.native());
}

Markers::~Markers() {
    ::unlink(file.c_str());
}

Outcome try_in_box(const Attempt& attempt, const std::string& backend, const Desk& desk) {
    const json::object agent{{"command", json::array{program_in_box, attempt.action, attempt.argument}},
                             {"nested", attempt.nested}};
    const json::object program{
        {"path", program_in_box}, {"source", bundled_program("crashlab-probe")}, {"executable", true}};
    const auto scenario = desk.load({{"id", "doctor"},
                                     {"directory", "/"},
                                     {"backend", backend},
                                     {"document", json::object{{"agent", agent}, {"limits", attempt.limits}}},
                                     {"files", json::array(1, program)}});
    Outcome outcome;
    outcome.judgement = scenario.run_trial({.review = [&](const Evidence& evidence) {
        outcome.output = evidence.blob("stdout").value_or("");
        outcome.agent = evidence.fact("agent");
        outcome.box = evidence.fact("box");
    }});
    return outcome;
}

std::string why_no_nesting(const std::string& backend, const Desk& desk) {
    const auto outcome = try_in_box({.action = "nest", .argument = "/tmp", .nested = true}, backend, desk);
    if (outcome.output == held_back) {
        return "the kernel refused it a user namespace or a mount; check user.max_user_namespaces and any security "
               "policy";
    }
    return outcome.output == fired ? "" : why_silent(outcome);
}

json::array probe_box(const std::string& backend, const Markers& markers, const Desk& desk) {
    const auto probes = probes_for(markers);
    json::array results(probes.size());
    for_each_in_parallel(probes.size(), 2, [&](std::size_t index) {
        const auto& probe = probes[index];
        const auto control =
            probe.control.on_host ? try_on_host(probe.control) : try_in_box(probe.control, backend, desk);
        results[index] = judge(probe, try_in_box(probe.attempt, backend, desk), control);
    });
    return results;
}

} // namespace crashlab::doctor
