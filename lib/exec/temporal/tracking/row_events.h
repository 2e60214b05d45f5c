#pragma once

#include <span>
#include <vector>

#include "exec/temporal/tracking/stitcher.h"

namespace viva {

// For each row of a block, the elements of its value.
using RowElements = std::vector<Value::List>;

// The sightings, crossings or stays that the job asks for, of the given rows of each block. They
// depend on the block and its margins alone, unless a thing lingers at the boundary beyond those.
absl::StatusOr<std::vector<RowElements>> RowEventsOf(std::span<const BlockPtr> blocks,
                                                     std::span<const Rows> rows,
                                                     const TrackJob& job, BlockStore& store,
                                                     TrackStitcher& stitcher);

}  // namespace viva
