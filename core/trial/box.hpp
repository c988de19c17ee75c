#pragma once

#include "core/trial/backend.hpp"
#include "core/trial/channel.hpp"
#include "core/trial/inputs.hpp"

namespace crashlab {

/// A box went away in the middle of a trial.
struct BoxLost : Problem {
    using Problem::Problem;
};

/// An open box, removed when this goes.
class Box {
  public:
    /// `extras` are more members for the specification.
    Box(Loop& loop, Backend& backend, const Plan& plan, const Launch& launch, const Inputs& inputs,
        const json::object& extras = {});
    Box(const Box&) = delete;
    Box& operator=(const Box&) = delete;
    ~Box() { remove(); }

    /// Measures the controls, refuses a box that is weaker than promised, and fills the workspace.
    void set_up();
    /// For while the agent runs, which may have made it impossible.
    void put_file(std::string_view path, std::string_view content);
    /// If this cannot be done, the trial fails.
    void put_required_file(std::string_view path, std::string_view content);
    /// The loop must not run again afterwards. Never throws: `record` says how it went.
    void remove() noexcept;

    [[nodiscard]] Channel& channel() { return *channel_; }
    /// The ledger's `box` fact.
    [[nodiscard]] const json::object& record() const { return record_; }
    /// The limit for which the backend killed something, if it did. Known once removed, as is the next.
    [[nodiscard]] const std::string& exceeded() const { return exceeded_; }
    /// How it was taken away through no fault of what ran in it, if it was.
    [[nodiscard]] const std::optional<BoxLost>& loss() const { return loss_; }

  private:
    void put_entry(const json::object& entry);

    Plugin<crashlab_backend> backend_;
    const Plan& plan_;
    const Inputs& inputs_;
    void* handle_ = nullptr;
    /// True if the workspace's bytes are already in the box.
    bool seeded_ = false;
    std::unique_ptr<Channel> channel_;
    json::object record_;
    json::object image_variables_;
    std::string exceeded_;
    std::optional<BoxLost> loss_;
};

/// Names each control that does not hold. `enforcement` is the backend's.
std::vector<std::string> find_weak_controls(const json::object& controls, const json::object& enforcement = {});

/// What an `exceeded` frame is about.
std::string limit_in(const Frame& frame);

} // namespace crashlab
