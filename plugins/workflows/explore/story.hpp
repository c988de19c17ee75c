#pragma once

#include "findings.hpp"

namespace crashlab::explore {

/// Tells a finding as `[{label, text}]`: each fault, what the agent did next, and what broke.
json::array tell_story(const Finding& finding);

} // namespace crashlab::explore
