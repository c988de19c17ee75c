#pragma once

#include <sys/epoll.h>

#include <crashlab/descriptor.hpp>
#include <functional>

namespace crashlab::guest {

/// Level-triggered epoll.
class Loop {
  public:
    Loop();
    /// Runs the handlers of the sources that are ready, waiting for one at most this long (-1: for ever).
    void turn(int timeout_ms);

  private:
    friend class Source;
    Descriptor epoll_;
    std::array<epoll_event, 64> ready_{};
};

/// A descriptor in the loop. Any handler may destroy any source, its own included.
class Source {
  public:
    using Handler = std::function<void(std::uint32_t events)>;

    Source(Loop& loop, Descriptor descriptor, Handler handler, std::uint32_t events = EPOLLIN);
    Source(const Source&) = delete;
    Source(Source&&) = delete;
    Source& operator=(const Source&) = delete;
    Source& operator=(Source&&) = delete;
    ~Source();

    [[nodiscard]] int get() const { return descriptor_.get(); }
    /// With no events, hang-ups and errors are not reported either.
    void want(std::uint32_t events);

  private:
    friend class Loop;
    Loop& loop_;
    Descriptor descriptor_;
    Handler handler_;
    std::uint32_t events_ = 0;
};

/// Room for one read.
using Block = std::array<char, 65536>;

} // namespace crashlab::guest
