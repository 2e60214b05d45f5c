#include "store/segment_store.h"

#include "core/status.h"

namespace viva {
namespace {

using Blob = Sqlite::Blob;

Segment ReadSegment(const Sqlite::Row& row) {
  return {.id = row.Int(0),
          .fingerprint = std::string(row.Bytes(1)),
          .codec = std::string(row.Bytes(2)),
          .width = static_cast<int>(row.Int(3)),
          .height = static_cast<int>(row.Int(4)),
          .frames = row.Int(5),
          .duration = row.Double(6),
          .created = row.IsNull(7) ? std::nullopt : std::optional(absl::FromUnixMicros(row.Int(7))),
          .damage = std::string(row.Bytes(8)),
          .has_sound = row.Int(9) != 0,
          .transcript = std::string(row.Bytes(10))};
}

}  // namespace

absl::StatusOr<std::optional<Segment>> SegmentStore::Find(std::string_view fingerprint) const {
  std::optional<Segment> found;
  RETURN_IF_ERROR(db_.Query("SELECT * FROM segments WHERE fingerprint = ?", {Blob{fingerprint}},
                            [&](const Sqlite::Row& row) { found = ReadSegment(row); }));
  return found;
}

absl::StatusOr<absl::flat_hash_map<std::int64_t, Segment>> SegmentStore::All() const {
  absl::flat_hash_map<std::int64_t, Segment> all;
  RETURN_IF_ERROR(db_.Query("SELECT * FROM segments", {},
                            [&](const Sqlite::Row& row) { all[row.Int(0)] = ReadSegment(row); }));
  return all;
}

absl::Status SegmentStore::Put(Segment& segment, const PackedIndex& index) {
  return db_.Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
    Sqlite::Argument created;
    if (segment.created) created = absl::ToUnixMicros(*segment.created);
    RETURN_IF_ERROR(
        db_.Run("INSERT OR IGNORE INTO segments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {Blob{segment.fingerprint}, segment.codec, segment.width, segment.height,
                 segment.frames, segment.duration, created, segment.damage,
                 std::int64_t{segment.has_sound}, segment.transcript}));
    ASSIGN_OR_RETURN(segment.id, db_.Int("SELECT id FROM segments WHERE fingerprint = ?",
                                         {Blob{segment.fingerprint}}));
    return db_.Run(
        "INSERT OR REPLACE INTO frame_indexes VALUES (?, ?, ?, ?, ?)",
        {segment.id, index.version, Blob{index.timeline}, Blob{index.packets}, Blob{index.sound}});
  });
}

absl::StatusOr<std::string> SegmentStore::Timeline(std::int64_t segment, int version) const {
  return db_.Bytes("SELECT timeline FROM frame_indexes WHERE segment = ? AND version = ?",
                   {segment, version});
}

absl::StatusOr<std::string> SegmentStore::Packets(std::int64_t segment, int version) const {
  return db_.Bytes("SELECT packets FROM frame_indexes WHERE segment = ? AND version = ?",
                   {segment, version});
}

absl::StatusOr<std::string> SegmentStore::Sound(std::int64_t segment, int version) const {
  return db_.Bytes("SELECT sound FROM frame_indexes WHERE segment = ? AND version = ?",
                   {segment, version});
}

}  // namespace viva
