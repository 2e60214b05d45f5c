#include "store/eraser.h"

#include "absl/strings/match.h"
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
Chunk Without(const Chunk& chunk, const Eraser::Origin& origin, Eraser::ResultTest test) {
  Chunk rest;
  ColumnBuilder values(chunk.values.type());
  for (std::size_t i = 0; i < chunk.frames.size(); ++i) {
    const Value value = chunk.values.Get(i);
    if (test(origin, chunk.frames[i], value)) continue;
    rest.frames.push_back(chunk.frames[i]);
    if (!chunk.hashes.empty()) rest.hashes.push_back(chunk.hashes[i]);
    values.Append(value);
  }
  rest.values = std::move(values).Finish();
  return rest;
}

}  // namespace

absl::StatusOr<std::int64_t> Eraser::EraseResults(absl::FunctionRef<bool(const Origin&)> may_hold,
                                                  ResultTest test) {
  std::vector<std::pair<std::int64_t, Origin>> chunks;
  RETURN_IF_ERROR(
      db_.Query("SELECT results.rowid, function, version, type, reads_stretches, segment FROM "
                "results JOIN calls ON call = id",
                {}, [&](const Sqlite::Row& row) {
                  Origin origin{std::string(row.Bytes(1)), std::string(row.Bytes(2)),
                                std::string(row.Bytes(3)), row.Int(4) != 0, row.Int(5)};
                  if (may_hold(origin)) chunks.emplace_back(row.Int(0), std::move(origin));
                }));
  std::int64_t erased = 0;
  for (const auto& [id, origin] : chunks) {
    const Type type = ParseType(origin.type).value_or(CuesType());
    ASSIGN_OR_RETURN(const PackedChunk packed,
                     PackedChunk::Read(db_, "results WHERE rowid = ?", {id}, type, {}));
    const std::optional<Chunk> chunk = Chunk::Unpack(packed, type);
    const Chunk rest = chunk ? Without(*chunk, origin, test) : Chunk();
    if (chunk && rest.frames.size() == chunk->frames.size()) continue;
    erased += ResultsIn(packed.head) - std::ssize(rest.frames);
    if (rest.frames.empty()) {
      RETURN_IF_ERROR(db_.Run("DELETE FROM results WHERE rowid = ?", {id}));
      continue;
    }
    using Blob = Sqlite::Blob;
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
  RETURN_IF_ERROR(db_.Run("DELETE FROM frame_indexes WHERE segment = ?", {segment}));
  RETURN_IF_ERROR(db_.Run("DELETE FROM fragments WHERE segment = ?", {segment}));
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

absl::Status Eraser::EraseRows(std::string_view digest) {
  return db_.Run("DELETE FROM table_chunks WHERE digest = ?", {digest});
}

absl::StatusOr<std::vector<std::string>> Eraser::TranscriptsWith(std::string_view text) {
  return DigestsWith("SELECT digest, cues FROM transcripts", text);
}

absl::StatusOr<std::vector<std::string>> Eraser::RowsWith(std::string_view text) {
  return DigestsWith("SELECT digest, data FROM table_chunks", text);
}

absl::StatusOr<std::vector<std::string>> Eraser::DigestsWith(std::string_view query,
                                                             std::string_view text) {
  std::vector<std::string> digests;
  RETURN_IF_ERROR(db_.Query(query, {}, [&](const Sqlite::Row& row) {
    if (absl::StrContainsIgnoreCase(row.Bytes(1), text)) digests.emplace_back(row.Bytes(0));
  }));
  return digests;
}

absl::StatusOr<bool> Eraser::Scrub() {
  RETURN_IF_ERROR(db_.Run("VACUUM"));
  ASSIGN_OR_RETURN(const std::int64_t is_busy, db_.Int("PRAGMA wal_checkpoint(TRUNCATE)"));
  return is_busy == 0;
}

}  // namespace viva
