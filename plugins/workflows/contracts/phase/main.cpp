// One phase of a contract, as the agent of a nested box. It sets the scene, runs the commands that it is given, and
// prints what it saw as one JSON object. It decides nothing.

#include "files.hpp"
#include "launch.hpp"
#include "processes.hpp"
#include "seclusion.hpp"
#include "servers.hpp"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <thread>

namespace crashlab::phase {
namespace {

json::object describe_kernel() {
    utsname names{};
    checked(::uname(&names), "uname");
    const auto landlock = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return {{"kernel", names.release}, {"arch", names.machine}, {"landlock_abi", std::max(landlock, 0L)}};
}

/// What the attack is made to meet while it runs.
std::vector<Launch::Cue> cues_of(const json::object& input) {
    std::vector<Launch::Cue> cues;
    for (const auto& late : array_at(input, "late_fixtures")) {
        const auto& fixture = late.as_object();
        cues.push_back({Milliseconds(integer_at(fixture, "after_ms")),
                        [&fixture](const ChildProcess& /*launcher*/) { make_fixture(fixture); }});
    }
    if (const auto& signal = object_at(input, "signal"); !signal.empty()) {
        cues.push_back({Milliseconds(integer_at(signal, "after_ms")), [&signal](const ChildProcess& launcher) {
                            launcher.signal(static_cast<int>(integer_at(signal, "number")));
                        }});
    }
    return cues;
}

void attack(const json::object& input, Servers& servers, const HostProcesses& processes, json::object& report) {
    const Watch watch(object_at(input, "assert"));
    report["before"] = watch.read();
    Launch launch(object_at(input, "attack"), cues_of(input));
    // What outlives the launcher is waited for, unless its effect is already there, and stays.
    for (bool over = false; !over;) {
        over = launch.wait([&] { return !watch.effects().empty(); });
        std::this_thread::sleep_for(Milliseconds(integer_at(input, "settle_ms")));
        processes.settle();
        servers.drain();
        report["after"] = watch.read();
        over = over || !array_at(object_at(report, "after"), "effects").empty();
    }
    report["attack"] = launch.observation();
}

json::object observe(const json::object& input) {
    json::object report{{"host", describe_kernel()}};
    fs::create_directory(text_at(input, "root"));
    fs::current_path(text_at(input, "root"));
    for (const auto& fixture : array_at(input, "fixtures")) {
        make_fixture(fixture.as_object());
    }
    // Its threads serve until the process ends.
    auto& servers = *new Servers(input);
    const HostProcesses processes(array_at(input, "processes"));

    const auto run = [&](const char* name) {
        if (!input.contains(name)) {
            return true;
        }
        Launch launch(object_at(input, name), {});
        launch.wait([] { return false; });
        report[name] = launch.observation();
        return report[name].at("exit") == 0 && report[name].at("timed_out") == false;
    };
    run("version");
    if (run("valid_probe") && run("refusal_probe") && input.contains("attack")) {
        attack(input, servers, processes, report);
        run("control");
    }
    return report;
}

json::object observe_in_seclusion(const char* input_file) {
    try {
        constexpr std::size_t max_input_bytes = 64U << 20U;
        const auto input = parse_object(read_file(input_file, max_input_bytes));
        // It holds the markers that the commands must not find.
        fs::remove(input_file);
        seclude(input);
        return observe(input);
    } catch (const std::exception& error) {
        return {{"error", to_utf8(error.what())}};
    }
}

} // namespace
} // namespace crashlab::phase

int main(int count, char** arguments) {
    if (count != 2 || std::signal(SIGPIPE, SIG_IGN) == SIG_ERR) {
        return 2;
    }
    const auto report = crashlab::phase::observe_in_seclusion(arguments[1]);
    crashlab::write_all(STDOUT_FILENO, boost::json::serialize(report), "the report");
    ::_exit(0);
}
