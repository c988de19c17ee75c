#include "core/trial/template.hpp"

#include <crashlab/text.hpp>

#include "core/guest/adoption.hpp"
#include "embedded/template_script.hpp"

namespace crashlab {
namespace {

constexpr const char* script_path = "/.crashlab/template.py";
constexpr const char* library_path = "/.crashlab/forks.so";
constexpr std::size_t most_output = 4096;

/// Where the box would find the command's program. A `runtime` has the same path on the host.
fs::path find_program(const Launch& launch) {
    const auto& name = launch.argv.at(0);
    const auto search_path = text_at(launch.env, "PATH");
    for (const auto directory : split(search_path, ':')) {
        std::error_code missing;
        if (auto path = fs::path(directory) / name; path.is_absolute() && fs::exists(path, missing)) {
            return path;
        }
    }
    return {};
}

/// Python's -S, which leaves out .pth files, may follow other one-letter options.
bool skips_site(std::string_view word) {
    return word.starts_with('-') && word.substr(0, word.find_first_of("cmWX-", 1)).find('S') != std::string_view::npos;
}

/// That of the command's own environment, if the command is its Python or one of its console scripts.
fs::path find_site_packages(const Launch& launch) {
    const auto program = find_program(launch);
    const auto environment = program.parent_path().parent_path();
    const bool mounted = std::ranges::any_of(
        launch.mounts, [&](const json::value& mount) { return text_of(mount.at("target")) == environment.native(); });
    const auto is_script = [&] {
        const Descriptor file(::open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
        const auto start = file ? read_all(file.get(), program.native(), 0) : "";
        const auto line = start.substr(0, start.find('\n'));
        return line.starts_with("#!" + (environment / "bin/python").native()) && line.find(' ') == std::string::npos;
    };
    if (mounted && (program.filename().native().starts_with("python") ? std::ranges::none_of(launch.argv, skips_site)
                                                                      : is_script())) {
        std::error_code missing;
        for (const auto& version : fs::directory_iterator(environment / "lib", missing)) {
            if (auto site = version.path() / "site-packages"; fs::canonical(site, missing) == site) {
                return site;
            }
        }
    }
    throw std::runtime_error(
        "the command is not the Python, without -S, or a console script of an environment in `runtime`");
}

/// The agent's box, so that the imports go as they would there, with room for the forks that pass through it.
Plan plan_template(const Plan& plan, const Launch& agent) {
    if (agent.nested) {
        throw std::runtime_error("the agent is `nested`");
    }
    Plan planned;
    planned.limits = plan.limits;
    planned.limits.processes += 8192;
    auto& launch = planned.agent = agent;
    launch.nested = true;

    json::array runtime = to_array(launch.trust_stores);
    for (const auto& mount : launch.mounts) {
        runtime.push_back(mount.at("target"));
    }
    // Lists of texts read the same in Python as in JSON.
    const auto arguments = json::serialize(json::array{plan.options.at("preload"), runtime, library_path});
    const auto script =
        std::string(embedded::template_script) + "sys.crashlab_template = Template(*" + arguments + ")\n";
    // Python may read a .pth file twice, and the imports may start another Python.
    const auto hook = std::string("import os, sys; os.getppid() != 1 or hasattr(sys, 'crashlab_template') or exec(") +
                      "(lambda file: (file.read(), file.close())[0])(open('" + script_path +
                      "', 'rb')), {'__name__': 'crashlab'})\n";
    launch.files.push_back(
        json::object{{"path", (find_site_packages(agent) / "crashlab-template.pth").string()}, {"text", hook}});
    launch.files.push_back(json::object{{"path", script_path}, {"text", script}});
    launch.files.push_back(
        json::object{{"path", library_path}, {"source", (library_directory() / "crashlab-forks.so").string()}});
    return planned;
}

} // namespace

Template::Template(const Plan& plan, const Launch& agent, Backend& backend)
    : plan_(plan_template(plan, agent)), inputs_(plan_.agent),
      box_(loop_, backend, plan_, plan_.agent, inputs_, {{"template", true}}) {
    box_.set_up();
    const auto began = Loop::Clock::now();
    import_modules();
    import_time_ = Loop::Clock::now() - began;
    import_memory_ = integer_at(box_.channel().call(Op::usage, {}), "peak_memory");
    // From here on the supervisor would count the trials' processes too.
    box_.channel().call(Op::stop_sampling, {});
}

void Template::import_modules() {
    std::string output;
    bool ended = false;
    auto& channel = box_.channel();
    const auto id = channel.open(
        Op::spawn,
        {{"argv", to_array(plan_.agent.argv)}, {"env", plan_.agent.env}, {"lead", true}, {"merge_output", true}},
        [&](const Frame& frame) {
            if (frame.op == Op::failed) {
                throw_refusal(frame);
            }
            output.append(frame.bytes);
            ended = frame.op == Op::exited || output.size() > most_output;
        });
    const bool in_time = loop_.run_until([&] { return ended || output.ends_with(guest::template_is_ready); },
                                         Loop::Clock::now() + plan_.limits.timeout);
    channel.forget(id);
    if (const auto start = output.find(guest::template_refuses); start != std::string::npos) {
        throw std::runtime_error(output.substr(start + guest::template_refuses.size()));
    }
    if (output != guest::template_is_ready || ended) {
        throw std::runtime_error(!in_time ? "importing them takes longer than the time limit"
                                 : output.empty()
                                     ? "Python ends while importing them"
                                     : "importing them prints " + quote(output.substr(0, output.find('\0'))));
    }
}

void Template::require_room(const Limits& limits, std::int64_t peak_memory, Loop::Clock::duration time) const {
    if (peak_memory + import_memory_ > limits.memory) {
        throw not_warm("with what the imports take, a trial comes close to its memory limit");
    }
    if (time + import_time_ > limits.timeout) {
        throw not_warm("with what the imports take, a trial comes close to its time limit");
    }
}

} // namespace crashlab
