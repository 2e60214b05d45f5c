#include "store/eraser.h"

#include <algorithm>
#include <limits>

#include "core/column_builder.h"
#include "core/cues.h"
#include "core/status.h"
#include "core/values.h"

namespace viva {
namespace {

std::int64_t ResultsIn(std::string_view head) {
  const std::optional<Chunk> chunk =
      Chunk::Unpack({.head = std::string(head)}, Type(), std::nullopt);
  return chunk ? std::ssize(chunk->frames) : 0;
}

// Built value by value, so that its dictionary holds nothing of the others.
Chunk Without(const Chunk& chunk, const Rows& erased_rows) {
  Chunk rest;
  ColumnBuilder values(chunk.values.type());
  for (std::uint32_t i = 0; i < chunk.frames.size(); ++i) {
    if (std::ranges::binary_search(erased_rows, i)) continue;
    rest.frames.push_back(chunk.frames[i]);
    if (!chunk.hashes.empty()) rest.hashes.push_back(chunk.hashes[i]);
    values.Append(chunk.values.Get(i));
  }
  rest.values = std::move(values).Finish();
  return rest;
}

}  // namespace

absl::StatusOr<std::int64_t> Eraser::EraseResults(std::optional<std::int64_t> segment,
                                                  absl::FunctionRef<bool(const Origin&)> may_hold,
                                                  ResultTest test) {
  std::vector<std::pair<std::int64_t, Origin>> chunks;
  RETURN_IF_ERROR(db_.Query(
      "SELECT results.rowid, function, version, type, reads_stretches, segment, id FROM calls "
      "CROSS JOIN results ON call = id AND segment BETWEEN ? AND ?",
      {segment.value_or(0), segment.value_or(std::numeric_limits<std::int64_t>::max())},
      [&](const Sqlite::Row& row) {
        Origin origin{row.String(1),   row.String(2), row.String(3),
                      row.Int(4) != 0, row.Int(5),    row.Int(6)};
        if (may_hold(origin)) chunks.emplace_back(row.Int(0), std::move(origin));
      }));
  std::int64_t erased = 0;
  for (const auto& [id, origin] : chunks) {
    RETURN_IF_ERROR(Sqlite::Interruptible::Poll());
    const Type type = ParseType(origin.type).value_or(CuesType());
    ASSIGN_OR_RETURN(const PackedChunk packed,
                     PackedChunk::Read(db_, "results WHERE rowid = ?", {id}, type, {}));
    const std::optional<Chunk> chunk = Chunk::Unpack(packed, type);
    Rows erased_rows = RowRange(0, chunk ? chunk->frames.size() : 0);
    std::erase_if(erased_rows, [&](std::uint32_t i) { return !test(origin, chunk.value(), i); });
    if (chunk && erased_rows.empty()) continue;
    const Chunk rest = chunk ? Without(*chunk, erased_rows) : Chunk();
    erased += ResultsIn(packed.head) - std::ssize(rest.frames);
    if (rest.frames.empty()) {
      RETURN_IF_ERROR(db_.Run("DELETE FROM results WHERE rowid = ?", {id}));
      continue;
    }
    const PackedChunk kept = rest.Pack();
    RETURN_IF_ERROR(db_.Run(
        "UPDATE results SET head = ?, data = ?, scores = ?, boxes = ? WHERE rowid = ?",
        {Blob{kept.head}, Blob{kept.parts[0]}, Blob{kept.parts[1]}, Blob{kept.parts[2]}, id}));
  }
  return erased;
}

absl::StatusOr<std::int64_t> Eraser::EraseSegment(std::int64_t segment) {
  std::int64_t erased = 0;
  RETURN_IF_ERROR(db_.Query(
      "DELETE FROM results WHERE call IN (SELECT id FROM calls) AND segment = ? RETURNING head",
      {segment}, [&](const Sqlite::Row& row) { erased += ResultsIn(row.Bytes(0)); }));
  for (const char* table : {"frame_indexes", "fragments", "stamps", "damaged_frames"})
    RETURN_IF_ERROR(db_.Run(absl::StrCat("DELETE FROM ", table, " WHERE segment = ?"), {segment}));
  RETURN_IF_ERROR(db_.Run("DELETE FROM segments WHERE id = ?", {segment}));
  return erased;
}

absl::Status Eraser::SetTranscript(std::int64_t segment, std::string_view digest) {
  return db_.Run("UPDATE segments SET transcript = ? WHERE id = ?", {digest, segment});
}

absl::StatusOr<std::int64_t> Eraser::EraseTranscript(std::string_view digest) {
  return db_.Int(
      "DELETE FROM transcripts WHERE digest = ? AND digest NOT IN (SELECT transcript FROM "
      "segments) RETURNING 1",
      {digest});
}

absl::Status Eraser::EraseValues(std::string_view digest, std::size_t field) {
  return db_.Run("DELETE FROM table_chunks WHERE digest = ? AND field = ?",
                 {digest, static_cast<std::int64_t>(field)});
}

absl::StatusOr<std::set<std::int64_t>> Eraser::CallsOver(std::string_view table) {
  std::set<std::int64_t> calls;
  RETURN_IF_ERROR(db_.Query("SELECT call FROM call_tables WHERE name IN (?, '')", {table},
                            [&](const Sqlite::Row& row) { calls.insert(row.Int(0)); }));
  return calls;
}

absl::Status Eraser::AddPending(const PendingErasure& erasure) {
  const auto add = [&](Sqlite::Argument offset, Sqlite::Argument size) {
    return db_.Run("INSERT INTO pending_erasures VALUES (NULL, ?, ?, ?, ?, ?)",
                   {erasure.file, erasure.relative_path, erasure.host, offset, size});
  };
  for (const Fragment& fragment : erasure.fragments)
    RETURN_IF_ERROR(add(fragment.offset, fragment.size));
  return erasure.fragments.empty() ? add({}, {}) : absl::OkStatus();
}

absl::StatusOr<std::vector<Eraser::PendingErasure>> Eraser::Pending() {
  std::vector<PendingErasure> all;
  RETURN_IF_ERROR(db_.Query(
      "SELECT file, relative_path, host, first_byte, size FROM pending_erasures ORDER BY file, "
      "first_byte NULLS LAST",
      {}, [&](const Sqlite::Row& row) {
        if (all.empty() || all.back().file != row.Bytes(0))
          all.push_back({row.String(0), row.String(1), row.String(2)});
        Fragments& fragments = all.back().fragments;
        if (row.IsNull(3)) {
          fragments.clear();  // The whole file goes.
        } else {
          fragments.push_back({.offset = row.Int(3), .size = row.Int(4)});
        }
      }));
  return all;
}

absl::Status Eraser::RemovePending(std::string_view file) {
  return db_.Run("DELETE FROM pending_erasures WHERE file = ?", {file});
}

}  // namespace viva
