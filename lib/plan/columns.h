#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "core/batch.h"
#include "core/bound_expr.h"
#include "store/catalog.h"

// The stored columns of a video table, and of videos(t).

namespace viva {

// Metadata columns follow from kMetadataSlot on.
enum FrameSlot : std::uint8_t {
  kVideoSlot,
  kFrameNumberSlot,
  kTimeSlot,
  kDurationSlot,
  kTimestampSlot,
  kFrameSlot,
  kTranscriptSlot,
  kMetadataSlot,
};

inline constexpr std::string_view kTimeWindow = "time_window";

std::vector<Field> FrameColumns(const Table& table);
inline std::vector<Field> StoredColumns(const Table& table) {
  return table.holds_video() ? FrameColumns(table) : table.fields;
}

inline bool IsPerVideo(std::size_t slot) { return slot == kVideoSlot || slot >= kMetadataSlot; }

// A row for each video, in the slots of FrameColumns. Only per-video columns are filled.
Batch PerVideoValues(const Table& table);

// The window that a row covers, where the table's columns lie from `first_slot` on.
ExprPtr RowWindow(std::size_t first_slot);

std::vector<Field> VideoColumns(const Table& table);
Batch VideoRows(const Table& table);

// Whether every video table has a column of this name.
bool IsBuiltinFrameColumn(std::string_view name);
bool IsBuiltinVideoColumn(std::string_view name);

}  // namespace viva
