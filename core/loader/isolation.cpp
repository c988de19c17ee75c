#include "core/loader/isolation.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <crashlab/descriptor.hpp>
#include <csignal>
#include <cstring>

#include "core/loader/calls.hpp"

namespace crashlab {
namespace {

constexpr char returned_mark = '+';
constexpr char threw_mark = '-';

Descriptor memory_file() {
    return Descriptor(checked(::memfd_create("isolated", MFD_CLOEXEC), "memfd_create"));
}

std::string content_of(const Descriptor& file) {
    constexpr std::size_t max_bytes = std::size_t{1} << 20U;
    checked(::lseek(file.get(), 0, SEEK_SET), "seek");
    return read_all(file.get(), "a child's answer", max_bytes);
}

[[noreturn]] void be_the_child(const std::function<std::string()>& work, int answer, int output) noexcept {
    constexpr rlim_t most_written = rlim_t{256} << 20U;
    const rlimit no_core{0, 0};
    const rlimit file_size{most_written, most_written};
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::setrlimit(RLIMIT_CORE, &no_core);
    ::setrlimit(RLIMIT_FSIZE, &file_size);
    ::dup2(output, STDOUT_FILENO);
    std::string text;
    try {
        text = returned_mark + work();
    } catch (...) {
        text = threw_mark + describe_exception();
    }
    static_cast<void>(std::fflush(stdout));
    write_all(answer, text, "a child's answer");
    ::_exit(0);
}

bool ends_within(pid_t child, std::chrono::milliseconds timeout) {
    const Descriptor process(static_cast<int>(checked(::syscall(SYS_pidfd_open, child, 0), "pidfd_open")));
    pollfd ended{process.get(), POLLIN, 0};
    return TEMP_FAILURE_RETRY(::poll(&ended, 1, static_cast<int>(timeout.count()))) > 0;
}

} // namespace

Isolated run_isolated(const std::function<std::string()>& work, std::chrono::seconds timeout) {
    const auto answer = memory_file();
    const auto output = memory_file();
    static_cast<void>(std::fflush(stdout));
    const pid_t child = checked(::fork(), "fork");
    if (child == 0) {
        be_the_child(work, answer.get(), output.get());
    }
    ::setpgid(child, child);
    const bool in_time = ends_within(child, timeout);
    ::kill(-child, SIGKILL);
    ::kill(child, SIGKILL);
    int status = 0;
    checked(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), "wait");

    const auto text = content_of(answer);
    if (!in_time) {
        return {Isolated::End::died, "it did not finish within " + std::to_string(timeout.count()) + " s"};
    }
    if (WIFSIGNALED(status)) {
        return {Isolated::End::died, std::string("it crashed (") + ::strsignal(WTERMSIG(status)) + ")"};
    }
    if (text.empty()) {
        return {Isolated::End::died, "it called exit"};
    }
    return {text[0] == returned_mark ? Isolated::End::returned : Isolated::End::threw, text.substr(1),
            content_of(output)};
}

} // namespace crashlab
