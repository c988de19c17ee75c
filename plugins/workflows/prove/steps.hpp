#pragma once

#include <crashlab/json.hpp>
#include <functional>
#include <optional>

namespace crashlab::prove {

struct Request {
    std::string method;
    std::string path;
    json::object headers;
    /// Null if there is none.
    json::value body;
};

/// One step as it happened, secrets and all.
struct Exchange {
    Request request;
    /// Empty if none came.
    json::object response;
    json::object captures;
    std::vector<std::optional<bool>> results;
    /// Why the request or a capture failed.
    std::string error;
};

/// Gives a response, as checks.hpp describes it, or else `{problem}`.
using Send = std::function<json::object(const Request&)>;

/// Takes a spec's steps in order, up to the first that does not hold.
void take_steps(const json::object& spec, const Send& send, std::vector<Exchange>& exchanges);

} // namespace crashlab::prove
