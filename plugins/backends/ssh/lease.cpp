#include "lease_directory.hpp"
#include "message.hpp"
#include "options.hpp"

#include <crashlab/command.hpp>
#include <crashlab/library.hpp>
#include <crashlab/quantities.hpp>

namespace crashlab::ssh {
namespace {

std::int64_t milliseconds_at(const json::object& options, const std::string& name, std::string_view fallback) {
    return parse_option(options, name, fallback, [](const json::value& written) {
        const auto duration = parse_duration(written);
        return duration >= std::chrono::seconds(1) ? duration.count() : throw invalid("must be at least \"1s\"");
    });
}

json::object start_holder(const json::object& terms) {
    auto [ours, theirs] = stream_pair();
    ChildProcess holder({bundled_program("crashlab-lease")}, {.input = theirs.get()});
    theirs.reset();
    try {
        send_object(ours.get(), terms);
        return result_of(receive_object(ours.get()), "");
    } catch (const StreamEnded&) {
        throw failure("lease_failed", "The lease on " + text_at(terms, "host") + " ended as it started");
    }
}

/// A host that has a lease keeps it, on its own terms.
json::array start(const json::object& options) {
    const auto remote_program = bundled_program("crashlab-remote");
    json::object terms{{"remote_program", remote_program},
                       {"idle_timeout_ms", milliseconds_at(options, "idle-timeout", "30m")},
                       {"ttl_ms", milliseconds_at(options, "ttl", "90m")}};
    json::array leases;
    for (const auto& destination : destinations_in(options)) {
        terms["host"] = destination.host;
        terms["configuration"] = destination.configuration;
        const auto live = LeaseDirectory().describe(lease_id(destination, remote_program));
        leases.emplace_back(live ? *live : start_holder(terms));
    }
    return leases;
}

json::array list(const LeaseDirectory& directory) {
    directory.sweep();
    json::array leases;
    for (const auto& id : directory.ids()) {
        if (const auto lease = directory.describe(id)) {
            leases.emplace_back(*lease);
        }
    }
    return leases;
}

/// No process is signalled: a lease is asked, on its own socket, to end.
json::array stop(const std::vector<std::string>& names, bool all) {
    if (names.empty() != all) {
        throw invalid("name the leases to stop by id or host, or give --all");
    }
    const LeaseDirectory directory;
    const auto live = list(directory);
    const auto is_named = [](const json::value& lease, const std::string& name) {
        return text_of(lease.at("id")) == name || text_of(lease.at("host")) == name;
    };
    for (const auto& name : names) {
        if (std::ranges::none_of(live, [&](const auto& lease) { return is_named(lease, name); })) {
            throw invalid("you have no lease " + quote(name) + "; see `crashlab lease list`");
        }
    }
    json::array stopped;
    for (auto lease : live) {
        if (all || std::ranges::any_of(names, [&](const auto& name) { return is_named(lease, name); })) {
            const auto id = text_at(lease.as_object(), "id");
            const auto socket = directory.call(id, {{"do", "stop"}});
            if (char none = 0; socket && ::recv(socket.get(), &none, 1, 0) < 0 && errno != ECONNRESET) {
                throw failure("lease_failed", id + " has not ended");
            }
            lease.as_object()["ends_in_ms"] = 0;
            stopped.push_back(std::move(lease));
        }
    }
    return stopped;
}

std::string in_words(const json::array& leases) {
    std::string text;
    for (const auto& item : leases) {
        const auto& lease = item.as_object();
        const auto seconds = (integer_at(lease, "ends_in_ms") + 999) / 1000;
        const auto left = seconds > 120 ? std::to_string(seconds / 60) + "m" : std::to_string(seconds) + "s";
        text += text_at(lease, "id") + "  " + printable(text_at(lease, "host")) + "  " +
                std::to_string(integer_at(lease, "cores")) + " cores  " +
                (seconds > 0 ? "ends in " + left + " if left idle\n" : "stopped\n");
    }
    return text.empty() ? "No leases.\n" : text;
}

struct Lease {
    static constexpr const char* description = R"({
        "summary": "Keep the connection to an SSH host open between commands",
        "examples": ["crashlab lease start --host build-1", "crashlab lease list", "crashlab lease stop build-1"],
        "operands": {"name": "ACTION", "help": "start, list, or stop followed by ids or hosts", "least": 1},
        "options": [)" CRASHLAB_SSH_OPTIONS R"json(,
            {"name": "idle-timeout", "type": "text", "help": "End after this long with no box (default 30m)"},
            {"name": "ttl", "type": "text", "help": "End after this long in any case (default 90m)"},
            {"name": "all", "type": "flag", "help": "Stop all of your leases"}]})json";

    static json::object run(const json::object& request, const Desk& /*desk*/) {
        const auto& options = object_at(request, "options");
        auto names = texts_at(request, "operands");
        const auto action = names.at(0);
        names.erase(names.begin());
        json::array leases;
        if (action == "stop") {
            leases = stop(names, flag_at(options, "all"));
        } else if (action != "start" && action != "list") {
            throw invalid(quote(action) + " is not one of start, list and stop");
        } else if (!names.empty()) {
            throw invalid(action + " takes no " + quote(names[0]) + (action == "start" ? "; use --host" : ""));
        } else {
            leases = action == "start" ? start(options) : list(LeaseDirectory());
        }
        return {{"document", json::object{{"leases", leases}}}, {"text", in_words(leases)}, {"exit_code", 0}};
    }
};

} // namespace
} // namespace crashlab::ssh

CRASHLAB_PLUGIN(crashlab::CommandOf<crashlab::ssh::Lease>);
