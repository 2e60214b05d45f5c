#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace viva {

// What tells that a file may have changed, without reading it.
struct FileStamp {
  std::int64_t size = 0;
  std::int64_t modified = 0;  // Nanoseconds since 1970, or a hash of a remote object's version.

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

// An immutable run of frames, known by its content wherever it lies. A file is one segment.
struct Segment {
  std::int64_t id = 0;  // Given by the store.
  std::string fingerprint;
  std::string codec;
  int width = 0;  // As shown.
  int height = 0;
  std::int64_t frames = 0;
  double duration = 0;
  std::optional<absl::Time> created;
  std::string damage;  // Empty if none was seen.
  bool has_sound = false;
  std::string
      transcript;  // The digest of the subtitles within it, in hex; empty if there are none.
};

// A segment's frame index, as the media layer packs it and the store keeps it.
struct PackedIndex {
  int version = 0;
  std::string timeline;
  std::string packets;
  std::string sound;  // Empty if the segment has none.
};

}  // namespace viva
