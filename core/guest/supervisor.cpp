#include "core/guest/supervisor.hpp"

#include "core/guest/adoption.hpp"
#include "core/guest/controls.hpp"
#include "core/guest/files.hpp"
#include "core/guest/inventory.hpp"
#include "core/guest/listeners.hpp"
#include "core/guest/processes.hpp"
#include "core/guest/search.hpp"
#include "core/guest/seccomp.hpp"
#include "core/guest/traps.hpp"

#include <boost/algorithm/hex.hpp>
#include <crashlab/workspace.hpp>

namespace crashlab::guest {
namespace {

/// Cut so that a full list of the worst names still fits in a frame.
std::string listed_path(std::string_view path) {
    constexpr std::size_t max_bytes = 1024;
    return to_utf8(path.substr(0, max_bytes)) + (path.size() > max_bytes ? "..." : "");
}

json::array to_json(const Notes& notes, std::string_view key) {
    json::array list;
    for (const auto& [path, words] : notes.by_path) {
        list.push_back(json::object{{"path", listed_path(path)}, {key, words}});
    }
    return list;
}

LimitSettings limit_settings(const json::object& request) {
    const auto& limits = object_at(request, "limits");
    LimitSettings settings;
    for (const auto& name : texts_at(request, "enforce")) {
        if (name == "cpus") {
            settings.cpus = limits.at(name).to_number<double>();
        } else if (name == "memory" || name == "processes") {
            (name == "memory" ? settings.memory : settings.processes) = limits.at(name).to_number<std::int64_t>();
        } else {
            throw std::invalid_argument("the supervisor cannot enforce the limit " + quote(name));
        }
    }
    if (const auto* value = find_member(limits, "open_files")) {
        settings.open_files = value->to_number<std::int64_t>();
    }
    if (const auto* value = find_member(limits, "file_size")) {
        settings.file_size = value->to_number<std::int64_t>();
    }
    return settings;
}

std::uint16_t port_of(const Frame& frame) {
    return frame.fields.at("port").to_number<std::uint16_t>();
}

void put(const Frame& frame) {
    const auto path = workspace_path(text_at(frame.fields, "path"));
    if (const auto* target = find_member(frame.fields, "link")) {
        put_link(path, std::string(text_of(*target)));
    } else if (flag_at(frame.fields, "directory")) {
        put_directory(path);
    } else if (frame.fields.contains("copy")) {
        put_copy(path, text_at(frame.fields, "copy"), flag_at(frame.fields, "executable"));
    } else {
        (flag_at(frame.fields, "append") ? append_to_file : put_file)(path, frame.bytes,
                                                                      flag_at(frame.fields, "executable"));
    }
}

json::object search_places(const json::object& request) {
    const auto result = search(texts_at(request, "needles"));
    json::array found;
    for (const auto& [needle, path] : result.found) {
        found.push_back(json::object{{"needle", needle}, {"path", listed_path(path)}});
    }
    json::array unreadable;
    for (const auto& path : result.unreadable) {
        unreadable.emplace_back(listed_path(path));
    }
    return {{"found", std::move(found)}, {"unreadable", std::move(unreadable)}};
}

/// An image's variables fill in what is not set. Its PATH goes in front of the default one, and behind `runtime`.
json::object over_image(json::object variables, const json::object& image) {
    auto path = text_at(variables, "PATH");
    if (image.contains("PATH") && path.ends_with(box::system_path)) {
        variables["PATH"] = path.insert(path.size() - box::system_path.size(), text_at(image, "PATH") + ":");
    }
    variables.insert(image.begin(), image.end());
    return variables;
}

class Supervisor {
  public:
    Supervisor(const Launcher& launcher, Descriptor input, Descriptor output, Descriptor template_link)
        : launcher_(launcher), template_link_(std::move(template_link)),
          channel_(loop_, std::move(input), std::move(output)) {}

    [[noreturn]] void run() {
        for (;;) {
            processes_.hold_to_limits();
            while (const auto frame = channel_.next()) {
                handle(*frame);
            }
            channel_.flush();
            listeners_.pause_if_full();
            loop_.turn(limits_.milliseconds_to_check());
        }
    }

  private:
    void handle(const Frame& frame) {
        switch (frame.op) {
        case Op::data:
        case Op::finish:
        case Op::reset:
        case Op::credit:
            streams_.handle(frame);
            break;
        case Op::datagram:
            listeners_.send_datagram(frame);
            break;
        case Op::kill:
            Processes::kill_all();
            break;
        case Op::resume:
            if (traps_) {
                traps_->resume(frame.id, static_cast<int>(integer_at(frame.fields, "errno")));
            }
            break;
        default:
            try {
                if (const auto fields = answer(frame)) {
                    channel_.send(Op::done, frame.id, *fields);
                }
            } catch (const std::exception& error) {
                channel_.send_failure(frame.id, error);
            }
        }
    }

    /// Gives nothing if the answer comes later.
    std::optional<json::object> answer(const Frame& frame) {
        if (is_set_up_ == (frame.op == Op::setup)) {
            throw std::logic_error("setup must come first, and only once");
        }
        switch (frame.op) {
        case Op::setup:
            return setup(frame.fields);
        case Op::put:
            has_started_ ? put(frame) : put_starting_file(frame);
            if (watch_) {
                watch_->catch_up(staging_name);
            }
            return json::object();
        case Op::read:
            return read(frame);
        case Op::watch:
            watch(frame.fields);
            return json::object();
        case Op::changes:
            return changes();
        case Op::search:
            return search_places(frame.fields);
        case Op::spawn:
            return spawn(frame.id, frame.fields);
        case Op::listen:
            listeners_.listen(frame.id, text_at(frame.fields, "address"), port_of(frame), flag_at(frame.fields, "udp"));
            return json::object();
        case Op::usage:
            return json::object{{"cpu_us", (cpu_time(list_processes()) + own_cpu_time()).count()},
                                {"peak_memory", limits_.peak_memory()}};
        case Op::stop_sampling:
            limits_.stop();
            return json::object();
        case Op::dial:
            streams_.dial(frame.id, port_of(frame));
            return std::nullopt;
        default:
            throw std::logic_error("the supervisor takes no such request");
        }
    }

    json::object setup(const json::object& request) {
        json::object enforcement;
        for (const auto& [limit, how] : limits_.configure(limit_settings(request))) {
            enforcement[limit] = how;
        }
        memory_left_ = integer_at(object_at(request, "limits"), "memory", INT64_MAX);
        image_variables_ = object_at(request, "env");
        install_denylist(flag_at(request, "nested"));
        auto controls = measure_controls();
        has_interface_ = integer_at(controls, "interfaces_up") > 0;
        is_set_up_ = true;
        return {{"controls", std::move(controls)}, {"enforcement", std::move(enforcement)}};
    }

    /// Files that cannot fit are the scenario's mistake, and must not be held against the agent.
    void put_starting_file(const Frame& frame) {
        constexpr std::int64_t page = 4096;
        constexpr std::int64_t needed_to_run = std::int64_t{4} << 20U;
        memory_left_ -= (std::ssize(frame.bytes) + page - 1) / page * page;
        if (memory_left_ < needed_to_run) {
            throw std::runtime_error("the workspace's starting files use up the memory limit; raise limits.memory");
        }
        try {
            put(frame);
        } catch (const std::system_error& error) {
            if (error.code().value() == ENOSPC) {
                throw std::runtime_error("the workspace's starting files do not fit; raise limits.workspace");
            }
            throw;
        }
    }

    json::object read(const Frame& frame) {
        const auto send_name = [&](std::string_view name) {
            channel_.send(Op::data, frame.id, {}, std::string(name) + '\0');
        };
        if (flag_at(frame.fields, "list") && list_directory(workspace_path(text_at(frame.fields, "path")), send_name)) {
            return {{"state", "directory"}};
        }
        const bool content = flag_at(frame.fields, "content");
        const auto reading =
            read_file(workspace_path(text_at(frame.fields, "path")),
                      frame.fields.at("max_bytes").to_number<std::uint64_t>(), [&](std::string_view piece) {
                          if (content) {
                              channel_.send(Op::data, frame.id, {}, piece);
                          }
                      });
        json::object fields{{"state", reading.state}};
        if (reading.beneath_file) {
            fields["beneath_file"] = true;
        }
        if (reading.size) {
            fields["size"] = *reading.size;
        }
        if (reading.digest) {
            std::string digits;
            boost::algorithm::hex_lower(*reading.digest, std::back_inserter(digits));
            fields["sha256"] = digits;
        }
        return fields;
    }

    void watch(const json::object& request) {
        if (processes_.has_lead()) {
            throw std::logic_error("a watch must begin before the lead process starts");
        }
        watch_.reset();
        if (auto globs = texts_at(request, "globs"); !globs.empty()) {
            watch_ = std::make_unique<Watch>(loop_, std::move(globs));
        }
        has_baseline_ = true;
    }

    json::object changes() {
        if (!has_baseline_) {
            throw std::logic_error("nothing is watched");
        }
        const auto found = watch_ ? watch_->changes() : Changes();
        return {{"changes", to_json(found.changed, "change")},
                {"unknown", to_json(found.unknown, "cause")},
                {"more", found.changed.left_off + found.unknown.left_off}};
    }

    json::object spawn(std::uint32_t id, const json::object& request) {
        Command command{.argv = texts_at(request, "argv"),
                        .directory = text_at(request, "cwd", workspace_root),
                        .merge_output = flag_at(request, "merge_output"),
                        .limits = limits_.for_children()};
        for (const auto& variable : over_image(object_at(request, "env"), image_variables_)) {
            command.environment.push_back(std::string(variable.key()).append("=").append(text_of(variable.value())));
        }
        const bool lead = flag_at(request, "lead");
        std::unique_ptr<Traps> traps;
        if (lead) {
            if (processes_.has_lead()) {
                throw std::logic_error("a lead process is already running");
            }
            reopen_workspace();
            const auto& wanted = object_at(request, "trap");
            traps = std::make_unique<Traps>(loop_, channel_, watch_.get(), flag_at(wanted, "network"), has_interface_,
                                            texts_at(wanted, "disk"));
            command.trap_groups = traps->groups();
            if (flag_at(request, "list_edits")) {
                inventory_.emplace();
            }
        }
        is_forked_ = lead ? flag_at(request, "warm") : is_forked_;
        auto child =
            lead && is_forked_ ? adopt_fork(std::exchange(template_link_, {}), command) : launcher_.launch(command);
        processes_.adopt(id, child, lead);
        if (lead) {
            traps->attach(id, std::move(child.trap_listener));
            traps_ = std::move(traps);
            has_started_ = true;
        }
        return {{"program", to_utf8(child.program)}};
    }

    void on_tree_dead() {
        if (is_forked_ && fork_has_strayed()) {
            channel_.send(Op::strayed, 0);
        }
        listeners_.drain();
        streams_.drain();
        traps_->report_unseen_attempts();
        traps_.reset();
        if (const auto before = std::exchange(inventory_, std::nullopt)) {
            if (auto edits = before->edits_since(); !edits.empty()) {
                channel_.send(Op::edited, 0, {{"files", std::move(edits)}});
            }
        }
    }

    const Launcher& launcher_;
    Descriptor template_link_;
    Loop loop_;
    Channel channel_;
    Limits limits_;
    Streams streams_{loop_, channel_};
    Listeners listeners_{loop_, channel_, streams_};
    Processes processes_{loop_, channel_, limits_, [this] { on_tree_dead(); }};
    std::unique_ptr<Watch> watch_;
    std::unique_ptr<Traps> traps_;
    std::optional<Inventory> inventory_;
    json::object image_variables_;
    bool is_set_up_ = false;
    bool has_interface_ = false;
    bool has_baseline_ = false;
    bool has_started_ = false;
    bool is_forked_ = false;
    std::int64_t memory_left_ = 0;
};

} // namespace

void supervise(const Launcher& launcher, Descriptor input, Descriptor output, Descriptor template_link) {
    Supervisor(launcher, std::move(input), std::move(output), std::move(template_link)).run();
}

} // namespace crashlab::guest
