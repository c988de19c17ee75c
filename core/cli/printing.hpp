#pragma once

#include <crashlab/json.hpp>
#include <exception>

#include "core/cli/commands.hpp"

// Everything printed here is escaped, as it may hold the agent's or the scenario's text.
namespace crashlab {

bool stdout_is_terminal();
/// True for a terminal that understands escape sequences.
bool takes_escapes(int descriptor);

void print(std::string_view trusted_text);
void print_json(const json::object& document);
/// One `key: JSON` line for each member.
void print_fields(const json::object& document);
/// In the format that was asked for. Gives the exit code 0.
int print_document(const json::object& document, const Arguments& arguments);

/// Tells one trial for a person, from its `judgement` fact. Passed assertions are left out if `brief`.
std::string tell_trial(std::string_view title, const json::object& judgement, bool brief);
/// An indented line for each label of a judgement or a summary.
std::string tell_labels(const json::object& subject);
std::string colour_verdict(std::string_view verdict);

/// Reports the exception being handled, and gives the exit code.
int print_error(const Arguments& arguments);

} // namespace crashlab
