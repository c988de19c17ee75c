#pragma once

#include "document.hpp"

// Each check throws the issues of its first failing stage: the version, the shape, then the meaning.
namespace crashlab::iops {

void check_scenario(const Document& document);
void check_event(const Document& document);
void check_result(const Document& document);

} // namespace crashlab::iops
