#pragma once

#include "handshake.hpp"

namespace crashlab::native {

/// Throws `unsupported`.
[[noreturn]] void refuse(const std::string& cause, const std::string& remedy);

void require_recent_kernel();

/// Throws `unsupported` if the error means that this host allows no box, and a failure otherwise.
[[noreturn]] void explain(Step step, int error, const std::string& message, const std::string& launcher);

} // namespace crashlab::native
