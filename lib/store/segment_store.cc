#include "store/segment_store.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/status.h"

namespace viva {
namespace {

constexpr std::array kOptionalNumbers = {std::pair("timecode", &Capture::timecode),
                                         std::pair("latitude", &Capture::latitude),
                                         std::pair("longitude", &Capture::longitude)};

std::optional<absl::Time> TimeIn(const Sqlite::Row& row, int column) {
  return row.IsNull(column) ? std::nullopt : std::optional(absl::FromUnixMicros(row.Int(column)));
}

Sqlite::Argument TimeArgument(const std::optional<absl::Time>& time) {
  return time ? Sqlite::Argument(absl::ToUnixMicros(*time)) : Sqlite::Argument();
}

// The fields of a segment that have no column of their own.
std::string DetailsOf(const Segment& segment) {
  const Capture& capture = segment.capture;
  nlohmann::json details = {{"is_local", capture.is_local},
                            {"source", capture.source},
                            {"device", capture.device},
                            {"warnings", segment.warnings},
                            {"track", segment.track},
                            {"tracks", segment.tracks},
                            {"reading", segment.reading},
                            {"picture_revision", segment.picture_revision},
                            {"sound_revision", segment.sound_revision}};
  for (const auto& [name, field] : kOptionalNumbers) {
    if (const std::optional<double> number = capture.*field) details[name] = *number;
  }
  for (const ClockSpan& span : capture.clock)
    details["clock"].push_back({span.time, span.elapsed, span.rate});
  return details.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// A segment from format 1 has no details. One whose details are damaged counts as such a segment,
// so that its file is read again.
void ReadDetails(std::string_view text, Segment& segment) try {
  const nlohmann::json details = nlohmann::json::parse(text);
  Capture& capture = segment.capture;
  details.at("is_local").get_to(capture.is_local);
  details.at("source").get_to(capture.source);
  details.at("device").get_to(capture.device);
  details.at("warnings").get_to(segment.warnings);
  details.at("track").get_to(segment.track);
  details.at("tracks").get_to(segment.tracks);
  details.at("reading").get_to(segment.reading);
  segment.picture_revision = details.at("picture_revision").get<std::uint8_t>();
  segment.sound_revision = details.at("sound_revision").get<std::uint8_t>();
  for (const auto& [name, field] : kOptionalNumbers) {
    if (details.contains(name)) capture.*field = details[name].get<double>();
  }
  for (const nlohmann::json& span : details.value("clock", nlohmann::json::array()))
    capture.clock.push_back({span.at(0), span.at(1), span.at(2)});
} catch (const nlohmann::json::exception&) {
  segment.reading = Segment::Reading::kFormat1;
}

Segment ReadSegment(const Sqlite::Row& row) {
  Segment segment{.id = row.Int(0),
                  .fingerprint = row.String(1),
                  .codec = row.String(2),
                  .width = static_cast<int>(row.Int(3)),
                  .height = static_cast<int>(row.Int(4)),
                  .frames = row.Int(5),
                  .duration = row.Double(6),
                  .capture = {.start = TimeIn(row, 7)},
                  .damage = row.String(8),
                  .has_sound = row.Int(9) != 0,
                  .transcript = row.String(10),
                  .sample = row.String(11),
                  .digest = row.String(12),
                  .sampled_until = TimeIn(row, 13)};
  ReadDetails(row.String(14), segment);
  return segment;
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
        "INSERT OR IGNORE INTO segments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {Blob{segment.fingerprint}, segment.codec, segment.width, segment.height, segment.frames,
         segment.duration, TimeArgument(segment.capture.start), segment.damage,
         std::int64_t{segment.has_sound}, segment.transcript, Blob{segment.sample},
         Blob{segment.digest}, TimeArgument(segment.sampled_until), DetailsOf(segment)}));
    ASSIGN_OR_RETURN(segment.id, db_.Int("SELECT id FROM segments WHERE fingerprint = ?",
                                         {Blob{segment.fingerprint}}));
    return db_.Run(
        "INSERT OR REPLACE INTO frame_indexes VALUES (?, ?, ?, ?, ?)",
        {segment.id, index.version, Blob{index.timeline}, Blob{index.packets}, Blob{index.sound}});
  });
}

absl::Status SegmentStore::NotePictureChecked(std::int64_t segment) {
  return db_.Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Segment stored, Get(segment));
    if (stored.reading != Segment::Reading::kFormat1) return absl::OkStatus();
    stored.reading = Segment::Reading::kPictureChecked;
    return db_.Run("UPDATE segments SET details = ? WHERE id = ?", {DetailsOf(stored), segment});
  });
}

absl::Status SegmentStore::Replace(const Segment& segment, const PackedIndex& index) {
  return db_.Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Segment old, Get(segment.id));
    if (old.reading == Segment::Reading::kCurrent) return absl::OkStatus();
    RETURN_IF_ERROR(db_.Run(
        "UPDATE segments SET codec = ?, width = ?, height = ?, frames = ?, duration = ?, "
        "created = ?, damage = ?, has_sound = ?, transcript = ?, details = ? WHERE id = ?",
        {segment.codec, segment.width, segment.height, segment.frames, segment.duration,
         TimeArgument(segment.capture.start), segment.damage, std::int64_t{segment.has_sound},
         segment.transcript, DetailsOf(segment), segment.id}));
    RETURN_IF_ERROR(Put(old, index));
    if (segment.picture_revision > 0) {
      // The results of sound and clips stay, since the revisions are in their arguments' hashes.
      RETURN_IF_ERROR(db_.Run(
          "DELETE FROM results WHERE call IN (SELECT id FROM calls WHERE NOT reads_stretches) "
          "AND segment = ?",
          {segment.id}));
      RETURN_IF_ERROR(
          db_.Run("DELETE FROM damaged_frames WHERE segment = ? AND frame >= 0", {segment.id}));
    }
    return db_.Run("UPDATE reindexed SET count = count + 1");
  });
}

absl::StatusOr<std::int64_t> SegmentStore::Replacements() const {
  return db_.Int("SELECT count FROM reindexed");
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
