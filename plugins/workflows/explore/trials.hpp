#pragma once

#include <crashlab/workflow.hpp>

namespace crashlab::explore {

/// Runs one scenario's trials, up to the user's cap.
class Trials {
  public:
    /// A cap of 0 is none.
    Trials(const Lab& lab, std::int64_t cap) : lab_(lab), cap_(cap) {}

    /// False if the cap or the user stopped the batch early.
    bool run(const Batch& batch) {
        bool capped = false;
        const auto next = [&]() -> std::optional<json::object> {
            auto request = capped ? std::nullopt : batch.next();
            if (request && cap_ > 0 && started_ >= cap_) {
                capped = true;
                return std::nullopt;
            }
            started_ += request ? 1 : 0;
            return request;
        };
        return lab_.run({next, batch.finished}) && !capped;
    }

    /// Gives the digest, or nothing if the trial could not be run.
    std::optional<json::object> run_one(json::object request,
                                        const std::function<json::object(const json::object&)>& decide) {
        std::optional<json::object> pending = std::move(request);
        std::optional<json::object> result;
        run({[&] { return std::exchange(pending, std::nullopt); },
             [&](const json::object& digest) {
                 result = digest;
                 return decide(digest);
             }});
        return result;
    }

    [[nodiscard]] const Lab& lab() const { return lab_; }

  private:
    const Lab& lab_;
    std::int64_t cap_;
    std::int64_t started_ = 0;
};

} // namespace crashlab::explore
