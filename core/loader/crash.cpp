#include "core/loader/crash.hpp"

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>
#include <unwind.h>

#include <crashlab/json.hpp>
#include <crashlab/text.hpp>
#include <csignal>
#include <memory>
#include <mutex>
#include <utility>

namespace crashlab {
namespace {

constexpr int error_exit_code = 2;

struct FatalSignal {
    int number;
    std::string_view cause;
};

constexpr std::array<FatalSignal, 6> fatal_signals{{{SIGSEGV, "crashed (SIGSEGV)"},
                                                    {SIGABRT, "crashed (SIGABRT)"},
                                                    {SIGBUS, "crashed (SIGBUS)"},
                                                    {SIGILL, "crashed (SIGILL)"},
                                                    {SIGFPE, "crashed (SIGFPE)"},
                                                    {SIGTRAP, "crashed (SIGTRAP)"}}};

std::atomic<const Suspect*> suspects = nullptr;
/// A forked child is left to die in the usual way.
pid_t watched_process = 0;
thread_local const Suspect* being_called = nullptr;
thread_local int first_signal = 0;

/// Room for the handler when a plugin has used up the thread's stack.
class SignalStack {
  public:
    SignalStack() {
        const stack_t stack{.ss_sp = memory_->data(), .ss_flags = 0, .ss_size = memory_->size()};
        ::sigaltstack(&stack, nullptr);
    }
    SignalStack(const SignalStack&) = delete;
    SignalStack& operator=(const SignalStack&) = delete;
    ~SignalStack() {
        const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
        ::sigaltstack(&none, nullptr);
    }

  private:
    using Memory = std::array<char, std::size_t{64} << 10U>;
    std::unique_ptr<Memory> memory_ = std::make_unique_for_overwrite<Memory>();
};

} // namespace

/// All of this runs in a signal handler, so it takes no lock and no memory.
struct CrashWatch {
    static _Unwind_Reason_Code look_at_frame(_Unwind_Context* frame, void* found) {
        const auto address = _Unwind_GetIP(frame);
        for (const auto* suspect = suspects.load(); suspect != nullptr; suspect = suspect->next_) {
            if (address >= suspect->begin_ && address < suspect->end_) {
                *static_cast<const Suspect**>(found) = suspect;
                return _URC_END_OF_STACK;
            }
        }
        return _URC_NO_REASON;
    }

    static const Suspect* innermost() {
        const Suspect* found = nullptr;
        _Unwind_Backtrace(look_at_frame, static_cast<void*>(&found));
        return found;
    }

    static void end_if_to_blame(const Suspect* suspect, std::string_view cause) {
        if (suspect == nullptr || ::getpid() != watched_process) {
            return;
        }
        // When several threads crash, the first speaks and the rest wait for it.
        for (static std::atomic_flag reporting; reporting.test_and_set();) {
            ::pause();
        }
        const auto piece = [](std::string_view text) {
            return iovec{const_cast<char*>(text.data()), text.size()}; // NOLINT(*-const-cast): only read.
        };
        const std::array pieces{piece(suspect->report_head_), piece(cause), piece(suspect->report_tail_)};
        [[maybe_unused]] const auto written = ::writev(STDERR_FILENO, pieces.data(), pieces.size());
        ::_exit(error_exit_code);
    }

    static void on_signal(int number) {
        // Walking a broken stack may crash too, and then this runs again.
        const bool again = first_signal != 0;
        first_signal = again ? first_signal : number;
        const auto* on_stack = again ? nullptr : innermost();
        end_if_to_blame(on_stack != nullptr ? on_stack : being_called,
                        std::ranges::find(fatal_signals, first_signal, &FatalSignal::number)->cause);
        static_cast<void>(std::signal(first_signal, SIG_DFL));
        static_cast<void>(std::raise(first_signal));
    }

    /// A plugin's `exit(0)` would read as a pass.
    static void on_exit() {
        const auto* on_stack = innermost();
        end_if_to_blame(on_stack != nullptr ? on_stack : being_called, "called exit");
    }

    static void start() {
        watched_process = ::getpid();
        struct sigaction action {};
        action.sa_handler = on_signal;
        action.sa_flags = SA_ONSTACK | SA_NODEFER;
        for (const auto& signal : fatal_signals) {
            ::sigaction(signal.number, &action, nullptr);
        }
        static_cast<void>(std::atexit(on_exit));
    }
};

Suspect& Suspect::add(const std::string& file) {
    static std::once_flag started;
    std::call_once(started, CrashWatch::start);
    static const bool for_a_person = ::isatty(STDERR_FILENO) == 1;

    auto& suspect = *new Suspect();
    const auto subject = "the plugin " + printable(file) + ", or a call that it made, ";
    const std::string remedy = ". Finished trials are kept: see them with report, and go on with --resume";
    if (for_a_person) {
        suspect.report_head_ = "\nerror: " + subject;
        suspect.report_tail_ = remedy + "\n";
    } else {
        suspect.report_head_ =
            R"({"code": "plugin_crashed", "message": )" + json::serialize(json::string_view(subject));
        suspect.report_head_.pop_back();
        suspect.report_tail_ = remedy + R"(", "status": "error"})" + "\n";
    }
    suspect.next_ = suspects;
    while (!suspects.compare_exchange_weak(suspect.next_, &suspect)) {
    }
    return suspect;
}

void Suspect::set_entry(const void* entry) {
    if (Dl_info library{}; ::dladdr(entry, &library) != 0) {
        begin_ = reinterpret_cast<std::uintptr_t>(library.dli_fbase);
        end_ = reinterpret_cast<std::uintptr_t>(entry);
    }
}

InsidePlugin::InsidePlugin(const Suspect& suspect) : outer_(std::exchange(being_called, &suspect)) {
    thread_local const SignalStack stack;
}

InsidePlugin::~InsidePlugin() {
    being_called = outer_;
}

} // namespace crashlab
