#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "store/catalog.h"
#include "store/sqlite.h"

namespace viva {

// The fragments of recordings. They come too often to be versions, but are numbered as they come,
// so one number tells how far all recordings had grown.
class FragmentStore {
 public:
  explicit FragmentStore(Sqlite& db) : db_(db) {}

  absl::Status Add(std::int64_t segment, const Fragment& fragment);

  // The number of the last that had come by then, or 0.
  absl::StatusOr<std::int64_t> LastBy(absl::Time time = absl::InfiniteFuture()) const;
  // Gives a recording the length that it had with that number.
  absl::Status Extend(Video& video, std::int64_t last) const;
  // The fragments that the video has, up to its length.
  absl::StatusOr<Fragments> Of(const Video& video) const;
  // All that are left of the recording, whichever table has them.
  absl::StatusOr<Fragments> All(std::int64_t segment) const;

  // The fragments that have ended by `second`, unless this retention has already spared them.
  absl::StatusOr<Fragments> Expired(const Video& video, double second,
                                    const Retention& retention) const;
  absl::Status Spare(const Video& video, const Fragments& fragments, const Retention& retention);
  absl::Status Erase(std::int64_t segment, const Fragments& fragments);

 private:
  Sqlite& db_;
};

}  // namespace viva
