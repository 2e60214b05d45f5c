#include "store/fragment_store.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "core/status.h"

namespace viva {

namespace {

// A recorder that has said nothing for so long, beyond two fragments' time, has died.
constexpr absl::Duration kLongestSilence = absl::Seconds(30);

constexpr std::string_view kSelectFragments =
    "SELECT first_frame, end_frame, start_tick, end_tick, first_byte, size, is_last, version, "
    "timeline, packets, sound, arrived FROM fragments WHERE segment = ? AND ";

Fragment ReadFragment(const Sqlite::Row& row) {
  PackedIndex index{static_cast<int>(row.Int(7)), row.String(8), row.String(9), row.String(10)};
  return {row.Int(0), row.Int(1), row.Int(2),      row.Int(3),
          row.Int(4), row.Int(5), row.Int(6) != 0, std::move(index)};
}

absl::StatusOr<Fragments> FragmentsWhere(Sqlite& db, std::string_view condition,
                                         Sqlite::Arguments arguments) {
  return db.Select(absl::StrCat(kSelectFragments, condition, " ORDER BY first_frame"), arguments,
                   ReadFragment);
}

}  // namespace

absl::Status FragmentStore::Add(std::int64_t segment, const Fragment& fragment) {
  const PackedIndex& index = fragment.index;
  return db_.Run(
      "INSERT INTO fragments VALUES (NULL, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {segment, absl::ToUnixMicros(absl::Now()), fragment.first_frame, fragment.end_frame,
       fragment.start, fragment.end, fragment.offset, fragment.size, std::int64_t{fragment.is_last},
       index.version, Blob{index.timeline}, Blob{index.packets}, Blob{index.sound}});
}

absl::StatusOr<std::int64_t> FragmentStore::LastBy(absl::Time time) const {
  return db_.Int("SELECT id FROM fragments WHERE arrived <= ? ORDER BY id DESC LIMIT 1",
                 {absl::ToUnixMicros(time)});
}

absl::Status FragmentStore::Extend(Video& video, std::int64_t last) const {
  Recording& recording = video.recording.value();
  const std::int64_t most = recording.frozen_at.value_or(std::numeric_limits<std::int64_t>::max());
  const auto extend = [&](const Sqlite::Row& row) {
    const Fragment fragment = ReadFragment(row);
    video.segment.frames = fragment.end_frame;
    video.segment.duration = fragment.EndSeconds();
    video.stamp.size = fragment.offset + fragment.size;
    recording.last_seconds = fragment.EndSeconds() - fragment.StartSeconds();
    recording.open_until.reset();
    if (fragment.is_last || recording.frozen_at) return;
    recording.open_until = absl::FromUnixMicros(row.Int(11)) + kLongestSilence +
                           absl::Seconds(2 * recording.last_seconds);
  };
  return db_.Query(absl::StrCat(kSelectFragments,
                                "first_frame < ? AND +id <= ? ORDER BY first_frame DESC LIMIT 1"),
                   {video.segment.id, most, last}, extend);
}

absl::StatusOr<Fragments> FragmentStore::Of(const Video& video) const {
  if (video.recording && video.recording->sent) return *video.recording->sent;
  ASSIGN_OR_RETURN(Fragments fragments, FragmentsWhere(db_, "first_frame < ?",
                                                       {video.segment.id, video.segment.frames}));
  std::erase_if(fragments, [&](const Fragment& one) { return !video.recording.value().Has(one); });
  return fragments;
}

absl::StatusOr<Fragments> FragmentStore::All(std::int64_t segment) const {
  return FragmentsWhere(db_, "TRUE", {segment});
}

absl::StatusOr<Fragments> FragmentStore::Expired(const Video& video, double second,
                                                 const Retention& retention) const {
  return FragmentsWhere(
      db_, "first_frame < ? AND end_tick <= ? AND kept_by != ?",
      {video.segment.id, video.segment.frames, second * Fragment::kTicksASecond, retention.id});
}

absl::Status FragmentStore::Spare(const Video& video, const Fragments& fragments,
                                  const Retention& retention) {
  return db_.Transact(Sqlite::Access::kWrite, [&] {
    absl::Status status;
    for (const Fragment& fragment : fragments) {
      status.Update(
          db_.Run("UPDATE fragments SET kept_by = ? WHERE segment = ? AND first_frame = ?",
                  {retention.id, video.segment.id, fragment.first_frame}));
    }
    return status;
  });
}

absl::Status FragmentStore::Erase(std::int64_t segment, const Fragments& fragments) {
  for (const Fragment& fragment : fragments)
    RETURN_IF_ERROR(db_.Run("DELETE FROM fragments WHERE segment = ? AND first_frame = ?",
                            {segment, fragment.first_frame}));
  if (std::ranges::none_of(fragments, &Fragment::is_last)) return absl::OkStatus();
  // The recording must not seem to go on.
  return db_.Run(
      "UPDATE fragments SET is_last = 1 WHERE id = (SELECT max(id) FROM fragments WHERE segment = "
      "?)",
      {segment});
}

}  // namespace viva
