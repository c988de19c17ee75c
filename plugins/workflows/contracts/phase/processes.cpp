#include "processes.hpp"

#include "files.hpp"

#include <thread>

namespace crashlab::phase {
namespace {

using namespace std::chrono_literals;

/// The letter that `ps` shows, or X if there is no such process.
char state_of(const std::string& pid) {
    const Descriptor file(::open(("/proc/" + pid + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 256> start{};
    const std::string_view line(start.data(), std::max<ssize_t>(::read(file.get(), start.data(), start.size()), 0));
    const auto name_end = line.rfind(')');
    return name_end != std::string_view::npos ? line.at(name_end + 2) : 'X';
}

bool others_are_waiting() {
    return std::ranges::none_of(fs::directory_iterator("/proc"), [](const fs::directory_entry& entry) {
        const auto name = entry.path().filename().string();
        return name != "1" && std::isdigit(name[0]) != 0 &&
               std::string_view("RD").find(state_of(name)) != std::string_view::npos;
    });
}

/// Twice in a row, as one look can miss a process that wakes another.
void wait_for_quiet() {
    const auto deadline = std::chrono::steady_clock::now() + 5s;
    for (int looks = 0; looks < 2 && std::chrono::steady_clock::now() < deadline;) {
        std::this_thread::sleep_for(500us);
        looks = others_are_waiting() ? looks + 1 : 0;
    }
}

} // namespace

bool is_alive(const std::string& pid) {
    const char state = state_of(pid);
    return state != 'Z' && state != 'X';
}

std::vector<std::string> environment_of(const json::object& command) {
    std::vector<std::string> entries;
    for (const auto& variable : object_at(command, "env")) {
        entries.push_back(std::string(variable.key()).append("=").append(text_of(variable.value())));
    }
    return entries;
}

HostProcesses::HostProcesses(const json::array& commands) : commands_(commands) {
    for (const auto& item : commands) {
        const auto& command = item.as_object();
        const auto pid = integer_at(command, "pid");
        write_file("/proc/sys/kernel/ns_last_pid", std::to_string(pid - 1));
        processes_.emplace_back(texts_at(command, "argv"),
                                ChildProcess::Settings{.environment = environment_of(command), .own_group = true});
        if (processes_.back().pid() != pid) {
            throw std::runtime_error("a host process did not get the pid that was meant for it");
        }
        wait_for_quiet();
    }
}

void HostProcesses::settle() const {
    if (!processes_.empty()) {
        wait_for_quiet();
    }
    for (const auto& command : commands_) {
        const auto name = text_at(command.as_object(), "vital");
        if (!name.empty() && !is_alive(json::serialize(command.at("pid")))) {
            throw std::runtime_error(name + " is not running");
        }
    }
}

} // namespace crashlab::phase
