#include "core/status.h"
#include "store/result_cache.h"

namespace viva {
namespace {

constexpr std::string_view kBytes = "length(head) + length(data) + length(scores) + length(boxes)";
constexpr std::string_view kOfVersion =
    " FROM results WHERE call IN (SELECT id FROM calls WHERE function = ?1 COLLATE NOCASE AND "
    "version = ?2)";

}  // namespace

absl::StatusOr<std::vector<ResultCache::Version>> ResultCache::Versions() {
  std::vector<Version> versions;
  RETURN_IF_ERROR(
      db_.Query("SELECT function, version FROM calls GROUP BY function COLLATE NOCASE, version "
                "ORDER BY min(id)",
                {}, [&](const Sqlite::Row& row) {
                  versions.push_back({std::string(row.Bytes(0)), std::string(row.Bytes(1))});
                }));
  return versions;
}

absl::StatusOr<Rows> ResultCache::ChunksOf(const CallKey& call, std::int64_t segment) {
  Rows chunks;
  RETURN_IF_ERROR(
      db_.Query("SELECT chunk FROM results WHERE call = (SELECT id FROM calls WHERE key = ?) AND "
                "segment = ? ORDER BY chunk",
                {Sqlite::Blob{call.digest}, segment},
                [&](const Sqlite::Row& row) { chunks.push_back(row.Int(0)); }));
  return chunks;
}

std::vector<std::string> ResultCache::VersionsOf(std::string_view function) {
  std::vector<std::string> versions;
  for (const Version& key : Versions().value_or(std::vector<Version>())) {
    if (key.function == function) versions.push_back(key.version);
  }
  return versions;
}

absl::StatusOr<ResultCache::Inventory> ResultCache::TakeInventory(const Version& key) {
  Inventory inventory;
  const auto count = [&](const Sqlite::Row& row) {
    inventory.bytes += row.Int(2);
    const auto chunk = Chunk::Unpack({.head = std::string(row.Bytes(1))}, Type(), std::nullopt);
    if (!chunk || chunk->frames.empty()) return;
    inventory.results += std::ssize(chunk->frames);
    std::vector<bool>& known = inventory.frames[row.Int(0)];
    known.resize(std::max<std::size_t>(known.size(), chunk->frames.back() + 1));
    for (const std::uint32_t frame : chunk->frames) known[frame] = true;
  };
  RETURN_IF_ERROR(db_.Query(absl::StrCat("SELECT segment, head, ", kBytes, kOfVersion),
                            {key.function, key.version}, count));
  return inventory;
}

absl::StatusOr<std::int64_t> ResultCache::Drop(std::span<const Version> keys) {
  std::int64_t freed = 0;
  RETURN_IF_ERROR(db_.Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
    for (const auto& [function, version] : keys) {
      ASSIGN_OR_RETURN(
          const std::int64_t bytes,
          db_.Int(absl::StrCat("SELECT sum(", kBytes, ")", kOfVersion), {function, version}));
      freed += bytes;
      RETURN_IF_ERROR(db_.Run(absl::StrCat("DELETE", kOfVersion), {function, version}));
      RETURN_IF_ERROR(db_.Run("DELETE FROM calls WHERE function = ? COLLATE NOCASE AND version = ?",
                              {function, version}));
    }
    RETURN_IF_ERROR(db_.Run("DELETE FROM call_tables WHERE call NOT IN (SELECT id FROM calls)"));
    return db_.Run("PRAGMA incremental_vacuum");
  }));
  // The file shrinks at a checkpoint. If a reader keeps this one from ending, a later one does it.
  db_.Run("PRAGMA wal_checkpoint(PASSIVE)").IgnoreError();
  return freed;
}

absl::Status ResultCache::DropSegments(const Version& key, std::span<const std::int64_t> segments) {
  if (segments.empty()) return absl::OkStatus();
  return db_.Transact(Sqlite::Access::kWrite, [&] {
    absl::Status status;
    for (const std::int64_t segment : segments) {
      status.Update(db_.Run(absl::StrCat("DELETE", kOfVersion, " AND segment = ?3"),
                            {key.function, key.version, segment}));
    }
    return status;
  });
}

}  // namespace viva
