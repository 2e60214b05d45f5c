#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/cues.h"
#include "store/catalog.h"
#include "store/sqlite.h"

namespace viva {

// Subtitles, known by their content. Which a video has is the catalog's to say. Thread-safe.
class TranscriptStore {
 public:
  explicit TranscriptStore(Sqlite& db) : db_(db) {}

  // Returns their digest, in hex; "" if there are none.
  absl::StatusOr<std::string> Put(const Cues& cues);

  // Requires a video that has a transcript.
  absl::StatusOr<Cues> Read(const Video& video) const;

 private:
  Sqlite& db_;
};

}  // namespace viva
