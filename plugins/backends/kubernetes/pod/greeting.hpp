#pragma once

#include <string>

namespace crashlab::kubernetes {

/// What only the pod can tell the lab, as layout.hpp describes it.
std::string greeting();

} // namespace crashlab::kubernetes
