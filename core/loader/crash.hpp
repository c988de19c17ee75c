#pragma once

#include <atomic>
#include <cstdint>
#include <string>

// Plugins run inside the lab, so one that crashes ends it. All that can be done is to say which it was, and exit
// as for any other error: finished trials are already on disk, and a box ends when its channel closes.
namespace crashlab {

/// A library that a crash may be laid to. It lasts as long as the process.
class Suspect {
  public:
    /// The first one starts the watch for crashes.
    static Suspect& add(const std::string& file);

    /// Notes where the library's code lies, which is before its entry.
    void set_entry(const void* entry);

  private:
    friend struct CrashWatch;

    /// Written on either side of the cause.
    std::string report_head_;
    std::string report_tail_;
    std::atomic<std::uintptr_t> begin_ = 0;
    std::atomic<std::uintptr_t> end_ = 0;
    const Suspect* next_ = nullptr;
};

/// Marks this thread as being in a call to a plugin, for a crash that leaves no usable stack.
class InsidePlugin {
  public:
    explicit InsidePlugin(const Suspect& suspect);
    InsidePlugin(const InsidePlugin&) = delete;
    InsidePlugin& operator=(const InsidePlugin&) = delete;
    ~InsidePlugin();

  private:
    const Suspect* outer_;
};

} // namespace crashlab
