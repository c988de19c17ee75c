#pragma once

namespace crashlab::kubernetes {

/// In the init container, once the archive is unpacked: does what takes a view of the image, or the agent's user.
void settle();

} // namespace crashlab::kubernetes
