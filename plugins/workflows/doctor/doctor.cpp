// Tries each backend for real, and probes the box that it makes: see docs/doctor.md.
#include <crashlab/abi/backend.h>

#include "probes.hpp"

namespace crashlab::doctor {
namespace {

json::object state(const std::string& backend, std::string_view status, const std::string& code,
                   const std::string& message) {
    return {{"backend", backend}, {"status", status}, {"code", code}, {"message", message}};
}

json::object examine(const std::string& backend, const Markers& markers, const Desk& desk) {
    Outcome first;
    try {
        first = try_in_box({"spin", "0"}, backend, desk);
    } catch (const Problem& problem) {
        return state(backend, problem.status == CRASHLAB_UNSUPPORTED ? "unavailable" : "broken", problem.code,
                     problem.what());
    }
    if (const auto verdict = text_at(first.judgement, "verdict"); verdict != "passed") {
        const auto& reason = object_at(first.judgement, "reason");
        return state(backend, verdict == "unsupported" ? "unavailable" : "broken", text_at(reason, "code"),
                     text_at(reason, "message", "a program that does nothing fails in its box"));
    }
    const auto probes = probe_box(backend, markers, desk);
    const auto any = [&](const char* result) {
        return std::ranges::any_of(probes, [&](const json::value& probe) { return probe.at("result") == result; });
    };
    const auto& enforcement = object_at(first.box, "enforcement");
    const auto no_nesting = why_no_nesting(backend, desk);
    json::array advice;
    if (!no_nesting.empty()) {
        advice.emplace_back("An agent cannot make a sandbox of its own inside, which `contracts` needs: " + no_nesting);
    }
    if (text_at(enforcement, "memory") == "sampled-kill" && backend == "native") {
        advice.emplace_back("The lab has no cgroup, so a short peak of memory can be missed. To give it one, start it "
                            "with `systemd-run --user --scope -p Delegate=yes`.");
    }
    return {{"backend", backend},         {"status", any("broken") ? "leaks" : any("unproven") ? "unproven" : "works"},
            {"enforcement", enforcement}, {"nested", no_nesting.empty()},
            {"advice", advice},           {"probes", probes}};
}

struct Conclusion {
    const char* status;
    const char* verdict;
    const char* meaning;
};

/// One that is merely absent does no harm, as long as another works.
Conclusion conclude(const json::array& backends) {
    for (const auto& conclusion : {Conclusion{"leaks", "failed", "a probe got through"},
                                   {"broken", "error", "a backend is there, but broken"},
                                   {"unproven", "inconclusive", "a probe or its control gave no answer"},
                                   {"works", "passed", "every probe held, and every control fired"}}) {
        for (const auto& backend : backends) {
            if (backend.at("status") == conclusion.status) {
                return conclusion;
            }
        }
    }
    return {"unavailable", "unsupported", "no box can be made; see each backend's remedy above"};
}

std::string tell(const json::object& backend) {
    auto text = printable(text_at(backend, "backend") + ": " + text_at(backend, "status")) + "\n";
    if (!backend.contains("probes")) {
        return text + "  " + printable(text_at(backend, "message")) + "\n";
    }
    std::vector<std::string> limits;
    for (const auto& limit : object_at(backend, "enforcement")) {
        limits.push_back(std::string(limit.key()) + " by " + std::string(text_of(limit.value())));
    }
    text += "  It holds " + printable(join(limits, ", ")) + ".\n";
    text += flag_at(backend, "nested") ? "  An agent can make a sandbox of its own inside.\n" : "";
    for (const auto& line : texts_at(backend, "advice")) {
        text += "  " + printable(line) + "\n";
    }
    for (const auto& item : array_at(backend, "probes")) {
        auto result = text_at(item.as_object(), "result");
        result.resize(10, ' ');
        text += "  " + result + printable(text_at(item.as_object(), "detail")) + "\n";
    }
    return text;
}

struct Doctor {
    static constexpr const char* description = R"({
        "summary": "Try each backend, say what is missing, and probe the box",
        "examples": ["crashlab doctor", "crashlab doctor --backend docker --image python:3.12-slim"],
        "trials": true})";

    static json::object run(const json::object& request, const Desk& desk) {
        const Markers markers;
        const auto named = text_at(request, "backend");
        const auto tried = named.empty() ? texts_at(request, "local_backends") : std::vector{named};
        const auto installed =
            named.empty() ? desk.plugins_offering(CRASHLAB_BACKEND) : json::array{json::string(named)};
        json::array backends;
        for (const auto& id : tried) {
            if (std::ranges::count(installed, json::string(id)) > 0) {
                backends.push_back(examine(id, markers, desk));
            }
        }
        for (const auto& item : installed) {
            if (const std::string id(text_of(item)); std::ranges::count(tried, id) == 0) {
                backends.push_back(state(id, "not tried", "not_chosen",
                                         "it may reach other machines, so it is only tried with --backend " + id));
            }
        }
        std::string text;
        for (const auto& backend : backends) {
            text += tell(backend.as_object());
        }
        const auto [status, verdict, meaning] = conclude(backends);
        return {{"verdict", verdict},
                {"text", text + "\n" + verdict + ": " + meaning + "\n"},
                {"document", json::object{{"verdict", verdict}, {"backends", std::move(backends)}}}};
    }
};

} // namespace
} // namespace crashlab::doctor

CRASHLAB_PLUGIN(crashlab::CommandOf<crashlab::doctor::Doctor>);
