#pragma once

#include "secrets.hpp"
#include "steps.hpp"

// What is stored of a spec and of each run, and the judgement that follows from that alone.
namespace crashlab::prove {

inline constexpr std::string_view format_version = "1.0.0";

void learn_spec(const json::object& spec, Secrets& secrets);
void learn_run(const json::object& spec, const std::vector<Exchange>& exchanges, Secrets& secrets);

json::object stored_spec(const json::object& spec, const Secrets& secrets);

/// Gives the hashed transcript. `spec` is the stored one; `failure` says how the instance broke, if it did.
json::object transcribe(const json::object& spec, std::size_t number, const std::vector<Exchange>& exchanges,
                        const std::string& failure, const Secrets& secrets);

/// Judges a stored run again, and throws unless it comes out as stored.
void check_transcript(const json::object& spec, std::size_t number, const json::object& run);

} // namespace crashlab::prove
