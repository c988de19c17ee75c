#pragma once

#include "core/trial/site.hpp"

namespace crashlab {

/// The agent's command, stopped in a box of its own once it has imported the preloaded modules. Trials are forked from
/// it; see template.py.
class Template {
  public:
    /// Throws why the agent cannot be forked safely.
    Template(const Plan& plan, const Launch& agent, Backend& backend);

    /// The backend's name for its box.
    [[nodiscard]] std::string id() const { return text_at(box_.record(), "id"); }
    /// A fork is not charged for what the imports took. Throws `not_warm` if that could have put a trial over a limit.
    void require_room(const Limits& limits, std::int64_t peak_memory, Loop::Clock::duration time) const;

  private:
    void import_modules();

    Plan plan_;
    Inputs inputs_;
    Loop loop_;
    Box box_;
    Loop::Clock::duration import_time_{};
    std::int64_t import_memory_ = 0;
};

inline constexpr const char* not_warm_code = "not_warm";

/// Ends a warm trial that must be run again, cold.
inline Problem not_warm(const std::string& cause) {
    return failure(not_warm_code, cause);
}

} // namespace crashlab
