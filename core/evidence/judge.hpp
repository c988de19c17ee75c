#pragma once

#include <map>

#include "core/evidence/ledger.hpp"

namespace crashlab {

/// A stored trial may have been measured for other assertions than those that it now has.
enum class Freshness : std::uint8_t { live, stored };

/// Gives the `judgement` fact, from the ledger alone.
json::object judge(const Ledger& ledger, Freshness freshness = Freshness::live);

/// A judgement in which no assertion had a part.
json::object bare_judgement(std::string_view verdict, std::string_view code, std::string_view message);

/// The verdict over several trials, from how many had each.
std::string overall_verdict(const std::map<std::string, std::size_t>& counts);

int exit_code_for(std::string_view verdict);

} // namespace crashlab
