#pragma once

#include "core/scenario/plan.hpp"

namespace crashlab {

/// Decides how many trials run at once.
class Pacer {
  public:
    /// With 0 jobs it chooses for itself.
    explicit Pacer(std::size_t jobs) : jobs_(jobs > 0 ? jobs : available_cores()) {}

    [[nodiscard]] bool admits(std::size_t running) const { return running < jobs_; }

  private:
    std::size_t jobs_;
};

} // namespace crashlab
