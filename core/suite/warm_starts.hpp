#pragma once

#include <future>
#include <list>

#include "core/trial/runner.hpp"

namespace crashlab {

/// Decides which of a run's trials start warm, and keeps their templates. Scenarios with the same agent share one.
class WarmStarts {
  public:
    /// Runs a trial for this purpose, from any thread. One that a cold start might have changed is run again, cold.
    Ledger run(Runner& runner, const Plan& plan, Crowding* crowding, std::string_view purpose);

  private:
    using Origin = std::shared_future<std::shared_ptr<const Template>>;

    struct Entry {
        std::string key;
        /// Not valid until the template is wanted. Holds null if there can be none.
        Origin origin;
        bool given_up = false;
    };

    Origin find_origin(Runner& runner, const Plan& plan, const std::string& key, bool more_will_follow);
    std::shared_ptr<const Template> make_template(const Plan& plan, const Launch& agent, Backend& backend);
    void give_up(const std::string& key, const std::string& cause);
    void say_once(const std::string& cause);

    std::mutex said_mutex_;
    std::set<std::string> said_;
    std::mutex mutex_;
    /// The latest to be used comes first.
    std::list<Entry> entries_;
};

} // namespace crashlab
