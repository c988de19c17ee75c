#pragma once

#include <crashlab/json.hpp>
#include <map>
#include <set>

#include "answers.hpp"

namespace crashlab::init {

/// A path, taken apart by the look of its segments.
struct Route {
    /// Without a last id, and with any other as a parameter.
    std::string collection;
    /// The same, as it was asked for.
    std::string parent;
    /// The last segment, if that is an id and follows a collection's name.
    std::string id;
};

Route route_of(std::string path);
/// True where a POST is likely to be a question, as at `/search`.
bool only_asks(std::string_view path);

/// All that the agent asked of one host, as the settings of a fixture.
struct Service {
    /// Takes the ledger's `call` event.
    void add(const json::object& call, const Answers& answers);

    /// `rest-api`, `mcp` or `model`.
    std::string use = "rest-api";
    std::set<std::string> collections;
    /// The ids that were asked for but never made, by their collection's real path.
    std::map<std::string, std::set<std::string>> records;
    /// Canned, by "METHOD PATH".
    json::object routes;
    std::set<std::string> tools;
    std::string idempotency_header;
    /// How often each point that changes something was reached, without the fixture's name.
    std::map<std::string, std::size_t> writes;
    std::set<std::string> points;

  private:
    void add_request(const std::string& method, const std::string& host, const std::string& path,
                     const Answers& answers);
};

} // namespace crashlab::init
