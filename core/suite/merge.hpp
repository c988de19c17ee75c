#pragma once

#include "core/suite/stored.hpp"

namespace crashlab {

/// The run of which these are the shards. Refuses one that is doubled or foreign. One that is missing or
/// unfinished is named in the summary's `reason`, and keeps the whole from passing.
Results merge_shards(std::vector<StoredRun> shards);

} // namespace crashlab
