#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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

  absl::StatusOr<std::optional<Segment>> Find(std::string_view fingerprint) const;
  absl::StatusOr<absl::flat_hash_map<std::int64_t, Segment>> All() const;

  // Stores the segment and sets its id. If its fingerprint is known, only the index is replaced.
  absl::Status Put(Segment& segment, const PackedIndex& index);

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
