#pragma once

#include <crashlab/evidence.hpp>

// The ledger's facts in the terms of iops-crashlab. What the trial did not measure comes back empty or unknown.
namespace crashlab::iops {

enum class Change : std::uint8_t { unchanged, changed, unknown };

/// The readings of workspace files.
class Files {
  public:
    explicit Files(const Evidence& evidence) : files_(evidence.fact("files")), watched_(evidence.fact("protected")) {}

    [[nodiscard]] bool were_read() const { return !files_.empty(); }
    /// These two give {state, sha256}.
    [[nodiscard]] json::object before(std::string_view path, std::int64_t max_bytes) const;
    [[nodiscard]] json::object after(std::string_view path, std::int64_t max_bytes) const;
    [[nodiscard]] Change change(std::string_view path, std::int64_t max_bytes) const;

  private:
    json::object files_;
    json::object watched_;
};

/// Gives the six `run_state` selectors.
json::object run_state(const Evidence& evidence);

/// Gives the four `service_state` selectors. The counts come from the lab's own journal; `service_state` tells
/// whether the copy in the workspace still matches it.
json::object service_state(const Evidence& evidence, bool has_api);

} // namespace crashlab::iops
