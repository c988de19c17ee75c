#pragma once

#include <crashlab/descriptor.hpp>

#include "core/scenario/plan.hpp"

namespace crashlab {

/// A snapshot of the files that go into a box, taken once so that all trials of a scenario see the same bytes.
/// It is held in memory, so a killed lab leaves nothing on disk.
class Inputs {
  public:
    explicit Inputs(const Launch& launch);

    /// File entries in which each file's content is an `offset` and a `size`.
    [[nodiscard]] const json::array& files() const { return files_; }
    [[nodiscard]] const json::array& workspace() const { return workspace_; }
    [[nodiscard]] int descriptor() const { return memory_.get(); }
    [[nodiscard]] std::string read(std::int64_t offset, std::int64_t size) const;
    [[nodiscard]] const std::string& sha256() const { return sha256_; }

  private:
    Descriptor memory_;
    json::array files_;
    json::array workspace_;
    std::string sha256_;
};

} // namespace crashlab
