#include "core/base/interrupt.hpp"

#include <sys/eventfd.h>

#include <atomic>
#include <crashlab/descriptor.hpp>
#include <csignal>

namespace crashlab {
namespace {

std::atomic<bool> signalled = false;

extern "C" void note_interrupt(int /*signal*/) {
    const int saved = errno;
    signalled = true;
    ::eventfd_write(interrupt_descriptor(), 1);
    errno = saved;
}

} // namespace

void catch_interrupts() {
    interrupt_descriptor(); // Made here, as a handler may not make it.
    struct sigaction action {};
    action.sa_handler = note_interrupt;
    action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction before {};
        ::sigaction(signal, nullptr, &before);
        const bool under_nohup = signal == SIGHUP && before.sa_handler == SIG_IGN;
        if (!under_nohup) {
            ::sigaction(signal, &action, nullptr);
        }
    }
}

bool interrupted() {
    return signalled;
}

int interrupt_descriptor() {
    static const Descriptor event(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"));
    return event.get();
}

} // namespace crashlab
