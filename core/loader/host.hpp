#pragma once

#include <crashlab/abi/host.h>

namespace crashlab {

const crashlab_host& host_services();

} // namespace crashlab
