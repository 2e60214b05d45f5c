#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/segment.h"
#include "store/fragment_store.h"
#include "store/sqlite.h"

namespace viva {

// Segments and their frame indexes. They depend on content alone, so they are not versioned.
class SegmentStore {
 public:
  explicit SegmentStore(Sqlite& db) : db_(db) {}

  absl::StatusOr<Segment> Get(std::int64_t id) const;
  absl::StatusOr<std::optional<Segment>> Find(std::string_view fingerprint) const;
  absl::StatusOr<std::vector<Segment>> WithSample(std::string_view sample) const;
  absl::StatusOr<absl::flat_hash_map<std::int64_t, Segment>> All() const;

  // A stamp's key (see KeyOfStamp) names one state of one file. Remembering which segment that
  // state was found to hold spares hashing the file again.
  absl::StatusOr<std::optional<Segment>> FindByStamp(std::string_view key) const;
  absl::Status NoteStamp(std::string_view key, std::int64_t segment);
  // Ends a segment's `sampled_until`. With an empty digest, no file is taken for it any more.
  absl::Status SetDigest(std::int64_t segment, std::string_view digest);

  // The frames that have failed to decode whole. They are kept so that cached results can say so.
  static constexpr std::int64_t kSound = -1;  // In place of a frame: some of the sound.
  absl::Status NoteDamage(std::int64_t segment, std::int64_t frame);
  bool HasAnyDamage() const;
  std::vector<std::int64_t> DamageOf(std::int64_t segment) const;  // In order.

  // Stores the segment and sets its id. If its fingerprint is known, only the index is replaced.
  absl::Status Put(Segment& segment, const PackedIndex& index);

  // Marks a segment of format 1 as one whose pixels were read rightly.
  absl::Status NotePictureChecked(std::int64_t segment);
  // Replaces the description and the index of a segment of format 1, unless another connection has.
  // A `picture_revision` above 0 drops the results that are stored at its frames.
  absl::Status Replace(const Segment& segment, const PackedIndex& index);
  // How often Replace has changed a segment, by which a catalog in memory knows that it is stale.
  absl::StatusOr<std::int64_t> Replacements() const;

  // The parts of an index, or "" if what is stored has another version.
  absl::StatusOr<std::string> Timeline(std::int64_t segment, int version) const;
  absl::StatusOr<std::string> Packets(std::int64_t segment, int version) const;
  absl::StatusOr<std::string> Sound(std::int64_t segment, int version) const;

  // A recording has these in place of an index.
  FragmentStore fragments() const { return FragmentStore(db_); }

 private:
  Sqlite& db_;
};

}  // namespace viva
