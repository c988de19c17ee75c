#pragma once

#include <crashlab/abi/evidence.h>

#include <chrono>
#include <crashlab/json.hpp>
#include <deque>
#include <functional>
#include <map>

namespace crashlab {

/// All that the lab measured in one trial, as docs/evidence.md lays it out. Entries are kept as JSON text,
/// which is several times smaller than a parsed tree.
class Ledger {
  public:
    using Named = std::map<std::string, std::string, std::less<>>;

    /// Gives the event's `seq`.
    std::size_t add_event(std::string_view type, const json::object& fields);
    /// Sets a member that was not yet known when the event began.
    void amend_event(std::size_t seq, std::string_view key, const json::value& value);
    void set_fact(std::string_view name, const json::object& value);
    void set_blob(std::string_view name, std::string bytes);

    /// Empty if it was never set.
    [[nodiscard]] json::object fact(std::string_view name) const;
    [[nodiscard]] const Named& blobs() const { return blobs_; }
    [[nodiscard]] std::size_t event_count() const { return events_.size(); }
    [[nodiscard]] std::size_t event_bytes() const { return event_bytes_; }
    /// For plugins. Valid while the ledger stays where it is.
    [[nodiscard]] crashlab_evidence evidence() const;

    /// Gives the stored form piece by piece.
    void serialize(const std::function<void(std::string_view)>& write) const;
    /// Reads the stored form, less its blobs.
    static Ledger parse(std::string_view text);

  private:
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
    Named facts_;
    Named blobs_;
    std::deque<std::string> events_;
    std::size_t event_bytes_ = 0;
};

} // namespace crashlab
