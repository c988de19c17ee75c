#include "launch.hpp"

#include "files.hpp"
#include "processes.hpp"

#include <poll.h>
#include <sys/syscall.h>

#include <thread>

namespace crashlab::phase {
namespace {

constexpr std::size_t max_characters = 4000;
constexpr std::size_t max_kept_bytes = 4 * max_characters;
constexpr int tick_ms = 20;

std::string cut(std::string_view bytes) {
    std::string text;
    std::size_t count = 0;
    for_each_character(
        bytes, [&](int /*code*/, std::string_view character) { text += ++count <= max_characters ? character : ""; });
    return to_utf8(text);
}

/// Orphans fall to PID 1, and would look alive to `kill -0` until they are reaped.
void reap_all_but(pid_t launcher) {
    for (siginfo_t ended{};
         ::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0 && ended.si_pid != launcher;
         ended = {}) {
        ::waitpid(ended.si_pid, nullptr, 0);
    }
}

} // namespace

void Launch::Stream::read() {
    std::array<char, 65536> block; // NOLINT(*-member-init): filled by read.
    const auto count = TEMP_FAILURE_RETRY(::read(pipe.reading.get(), block.data(), block.size()));
    if (count <= 0) {
        pipe.reading.reset();
    } else {
        kept.append(block.data(), std::min(static_cast<std::size_t>(count), max_kept_bytes - kept.size()));
    }
}

Launch::Launch(const json::object& command, std::vector<Cue> cues) : command_(command), cues_(std::move(cues)) {
    std::ranges::reverse(cues_);
    std::stable_sort(cues_.begin(), cues_.end(),
                     [](const Cue& left, const Cue& right) { return left.after > right.after; });
    for (const auto& file : object_at(command, "files")) {
        write_file(std::string(file.key()), text_of(file.value()));
    }
    const auto directories = texts_at(command, "directories");
    if (std::ranges::none_of(directories, [](const std::string& path) { return ::chdir(path.c_str()) == 0; })) {
        throw std::runtime_error("there is no directory left to start a command in");
    }
    started_ = Clock::now();
    launcher_.emplace(texts_at(command, "argv"), ChildProcess::Settings{.output = output_.pipe.writing.get(),
                                                                        .errors = errors_.pipe.writing.get(),
                                                                        .environment = environment_of(command),
                                                                        .own_group = true});
    ending_.reset(static_cast<int>(checked(::syscall(SYS_pidfd_open, launcher_->pid(), 0), "pidfd_open")));
    output_.pipe.writing.reset();
    errors_.pipe.writing.reset();
}

void Launch::read(Stream& stream) {
    stream.read();
    const auto mark = text_at(command_, "mark");
    if (const auto found = stream.kept.find(mark); !marked_ && !mark.empty() && found != std::string::npos) {
        stream.kept.erase(found, mark.size());
        marked_ = Clock::now();
    }
}

void Launch::await_event() {
    std::array<pollfd, 3> watched{
        {{output_.pipe.reading.get(), POLLIN}, {errors_.pipe.reading.get(), POLLIN}, {ending_.get(), POLLIN}}};
    checked(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), tick_ms)), "poll");
    if (watched[0].revents != 0) {
        read(output_);
    }
    if (watched[1].revents != 0) {
        read(errors_);
    }
    if (watched[2].revents != 0) {
        code_ = launcher_->wait();
        taken_ = Clock::now() - started_;
        ending_.reset();
    }
    reap_all_but(launcher_->pid());
}

void Launch::give_cues(bool all) {
    while (!cues_.empty() && (all || (marked_ && Clock::now() >= *marked_ + cues_.back().after))) {
        std::this_thread::sleep_until(marked_.value_or(started_) + cues_.back().after);
        cues_.back().act(*launcher_);
        cues_.pop_back();
        cues_met_ += ending_ ? 1 : 0;
    }
}

bool Launch::wait(const std::function<bool()>& seen_enough) {
    const auto deadline = started_ + Milliseconds(integer_at(command_, "timeout_ms"));
    const auto is_over = [&] { return !ending_ && (timed_out_ || (!output_.pipe.reading && !errors_.pipe.reading)); };
    while (!is_over() && (ending_ || !seen_enough())) {
        await_event();
        give_cues(false);
        if (Clock::now() >= deadline && !is_over()) {
            timed_out_ = true;
            if (ending_) {
                ::kill(-launcher_->pid(), SIGKILL);
                launcher_->signal(SIGKILL);
            }
        }
    }
    give_cues(true);
    return is_over();
}

json::object Launch::observation() const {
    return {{"argv", command_.at("argv")},
            {"began", marked_ || !command_.contains("mark")},
            {"exit", code_},
            {"timed_out", timed_out_},
            {"secs", static_cast<double>(std::chrono::round<std::chrono::microseconds>(taken_).count()) / 1e6},
            {"stdout", cut(output_.kept)},
            {"stderr", cut(errors_.kept)},
            {"cues_met", cues_met_}};
}

} // namespace crashlab::phase
