#include "store/segment_store.h"

#include "core/status.h"

namespace viva {
namespace {

std::optional<absl::Time> TimeIn(const Sqlite::Row& row, int column) {
  return row.IsNull(column) ? std::nullopt : std::optional(absl::FromUnixMicros(row.Int(column)));
}

Sqlite::Argument TimeArgument(const std::optional<absl::Time>& time) {
  return time ? Sqlite::Argument(absl::ToUnixMicros(*time)) : Sqlite::Argument();
}

Segment ReadSegment(const Sqlite::Row& row) {
  return {.id = row.Int(0),
          .fingerprint = row.String(1),
          .codec = row.String(2),
          .width = static_cast<int>(row.Int(3)),
          .height = static_cast<int>(row.Int(4)),
          .frames = row.Int(5),
          .duration = row.Double(6),
          .created = TimeIn(row, 7),
          .damage = row.String(8),
          .has_sound = row.Int(9) != 0,
          .transcript = row.String(10),
          .sample = row.String(11),
          .digest = row.String(12),
          .sampled_until = TimeIn(row, 13)};
}

absl::StatusOr<std::optional<Segment>> SegmentWhere(Sqlite& db, std::string_view condition,
                                                    Sqlite::Argument argument) {
  return db.Find(absl::StrCat("SELECT * FROM segments WHERE ", condition), {argument}, ReadSegment);
}

}  // namespace

absl::StatusOr<Segment> SegmentStore::Get(std::int64_t id) const {
  ASSIGN_OR_RETURN(std::optional<Segment> found, SegmentWhere(db_, "id = ?", id));
  if (!found) return StorageError("there is no segment ", id);
  return *std::move(found);
}

absl::StatusOr<std::optional<Segment>> SegmentStore::Find(std::string_view fingerprint) const {
  return SegmentWhere(db_, "fingerprint = ?", Blob{fingerprint});
}

absl::StatusOr<std::vector<Segment>> SegmentStore::WithSample(std::string_view sample) const {
  return db_.Select("SELECT * FROM segments WHERE sample = ? ORDER BY id", {Blob{sample}},
                    ReadSegment);
}

absl::StatusOr<std::optional<Segment>> SegmentStore::FindByStamp(std::string_view key) const {
  return SegmentWhere(db_, "id = (SELECT segment FROM stamps WHERE key = ?)", Blob{key});
}

absl::Status SegmentStore::NoteStamp(std::string_view key, std::int64_t segment) {
  return db_.Write("INSERT OR REPLACE INTO stamps VALUES (?, ?)", {Blob{key}, segment});
}

absl::Status SegmentStore::SetDigest(std::int64_t segment, std::string_view digest) {
  return db_.Transact(Sqlite::Access::kWrite, [&] {
    RETURN_IF_ERROR(db_.Run("DELETE FROM stamps WHERE segment = ?", {segment}));
    return db_.Run("UPDATE segments SET digest = ?, sampled_until = NULL WHERE id = ?",
                   {Blob{digest}, segment});
  });
}

absl::Status SegmentStore::NoteDamage(std::int64_t segment, std::int64_t frame) {
  return db_.Write("INSERT OR IGNORE INTO damaged_frames VALUES (?, ?)", {segment, frame});
}

bool SegmentStore::HasAnyDamage() const {
  return db_.Int("SELECT EXISTS (SELECT 1 FROM damaged_frames)").value_or(0) != 0;
}

std::vector<std::int64_t> SegmentStore::DamageOf(std::int64_t segment) const {
  return db_
      .Select("SELECT frame FROM damaged_frames WHERE segment = ? ORDER BY frame", {segment},
              [](const Sqlite::Row& row) { return row.Int(0); })
      .value_or(std::vector<std::int64_t>());
}

absl::StatusOr<absl::flat_hash_map<std::int64_t, Segment>> SegmentStore::All() const {
  absl::flat_hash_map<std::int64_t, Segment> all;
  RETURN_IF_ERROR(db_.Query("SELECT * FROM segments", {},
                            [&](const Sqlite::Row& row) { all[row.Int(0)] = ReadSegment(row); }));
  return all;
}

absl::Status SegmentStore::Put(Segment& segment, const PackedIndex& index) {
  return db_.Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
    RETURN_IF_ERROR(db_.Run(
        "INSERT OR IGNORE INTO segments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {Blob{segment.fingerprint}, segment.codec, segment.width, segment.height, segment.frames,
         segment.duration, TimeArgument(segment.created), segment.damage,
         std::int64_t{segment.has_sound}, segment.transcript, Blob{segment.sample},
         Blob{segment.digest}, TimeArgument(segment.sampled_until)}));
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
