#pragma once

#include <crashlab/abi/reply_reader.h>

#include <list>

#include "core/gateway/http.hpp"
#include "core/scenario/plan.hpp"

namespace crashlab {

/// Where a fixture's answer to one request goes.
struct ReplyTarget {
    std::function<void(json::value data)> on_effect;
    /// If set, gets the reply as it is made. Otherwise the reply is only collected.
    std::shared_ptr<Responder> client;
    /// Sees the head just before the client does.
    std::function<void(HttpResponse&)> on_head;
    /// Gets what was collected, with status 0 if a service gave no whole reply. Runs from the loop, never from
    /// inside the fixture.
    std::function<void(const HttpResponse&)> on_end;
    /// False for a request from another box, which goes on after the agent's end and is not waited for.
    bool is_agents = true;
};

/// One fixture in one trial, behind its C table.
class FixtureInstance {
  public:
    using PutFile = std::function<void(std::string_view path, std::string_view content)>;

    /// `service` is where requests are forwarded to, if the fixture has a box.
    FixtureInstance(const FixturePlan& plan, Loop& loop, PutFile put_file, Upstream service);
    FixtureInstance(const FixtureInstance&) = delete;
    FixtureInstance& operator=(const FixtureInstance&) = delete;
    ~FixtureInstance();

    /// Gives `{point, data}`.
    json::object name_point(const HttpRequest& request);
    void handle(const HttpRequest& request, ReplyTarget target, std::string_view own_fault = {});
    void refuse(const HttpRequest& request, int status, ReplyTarget target, std::string_view own_fault = {});
    /// Gives its final state.
    json::object close();

    [[nodiscard]] const crashlab_plugin& plugin() const { return *plan_.plugin.entry; }
    /// True while a reply to the agent is unfinished, or its `on_end` has yet to run.
    [[nodiscard]] bool busy() const { return unfinished_ > 0; }
    /// Stops waiting for the agent's forwarded requests that only read, or for all of them.
    void abandon_forwarded(bool only_reads);
    /// Tells the fixture that nobody is left to read its replies.
    void cancel_replies() { cancelled_ = true; }

  private:
    struct Exchange;
    class Passage;

    /// Whatever the fixture or its service still says goes nowhere.
    void disown_exchanges();
    const crashlab_reply* open_exchange(ReplyTarget target);
    /// Runs host code that the fixture called. An exception may not cross it, so one is thrown from the loop.
    void guard(const std::function<void()>& work) noexcept;
    template <typename Function, typename... Arguments>
    std::string call(Function function, Arguments... arguments);

    const FixturePlan& plan_;
    Loop& loop_;
    PutFile put_file_;
    Upstream service_;
    crashlab_trial services_;
    /// Null unless the fixture reads the replies to what it forwards.
    const crashlab_reply_reader* reader_ = nullptr;
    std::uint64_t forwarded_ = 0;
    void* instance_ = nullptr;
    bool open_ = false;
    bool cancelled_ = false;
    std::list<Exchange> exchanges_;
    std::list<Exchange> ended_;
    std::size_t unfinished_ = 0;
};

} // namespace crashlab
