#pragma once

#include <crashlab/abi/live.h>

#include <crashlab/json.hpp>
#include <memory>

namespace crashlab {

struct LiveOptions {
    bool live = false;
    bool record = false;
    std::string upstream;
    std::int64_t max_requests = 100;
    std::int64_t max_tokens = 1'000'000;
};

/// While one exists, questions that no recording answers go to the upstream, if the options grant that. At its
/// end it says what was spent.
class LiveGrant {
  public:
    explicit LiveGrant(const LiveOptions& options);
    LiveGrant(const LiveGrant&) = delete;
    LiveGrant& operator=(const LiveGrant&) = delete;
    ~LiveGrant();

    class Line;

  private:
    std::unique_ptr<Line> line_;
};

bool is_live();

/// Adds `live: {requests, tokens}` to the summary of a live command.
void add_live_spending(json::object& summary);

const crashlab_live* live_table();

} // namespace crashlab
