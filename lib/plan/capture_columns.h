#pragma once

#include <vector>

#include "core/batch.h"
#include "store/catalog.h"

// The columns of videos(t) that say how a video was recorded. Programs that are older than these
// may use their names, so a user's column always takes the place of one.

namespace viva {

// Those that no metadata of the table has the name of.
std::vector<Field> CaptureColumns(const Table& table);
// Adds them to a batch that has a row for each video.
void AppendCaptureColumns(const Table& table, Batch& batch);

}  // namespace viva
