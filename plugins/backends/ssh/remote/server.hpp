#pragma once

#include "parcel_cache.hpp"

#include <crashlab/abi/backend.h>

#include <future>
#include <list>
#include <map>

namespace crashlab::ssh {

/// Serves the requests of message.hpp with the native backend, each on a thread of its own.
class Server {
  public:
    Server(const crashlab_backend& native, const fs::path& cache) : native_(native), cache_(cache) {}

    /// For `Multiplexer`.
    Descriptor accept(std::string_view label);

  private:
    class Box;

    void serve(int stream);
    void keep_box(int stream, const json::object& request);
    json::object reclaim();

    const crashlab_backend& native_;
    ParcelCache cache_;
    std::mutex mutex_;
    /// By label, until the lab asks for them.
    std::map<std::string, Descriptor> channels_;
    /// Last, so that each has ended before the rest goes.
    std::list<std::future<void>> requests_;
};

} // namespace crashlab::ssh
