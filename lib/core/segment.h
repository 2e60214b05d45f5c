#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace viva {

// What tells that a file may have changed, without reading it.
struct FileStamp {
  std::int64_t size = 0;
  std::int64_t modified = 0;  // Nanoseconds since 1970, or a hash of a remote object's version.
  // A local file's ctime, which no program can set back, and its inode.
  std::int64_t changed = 0;
  std::int64_t inode = 0;

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

// A part of a video in which the wall clock runs evenly. It lasts until the next span. The frame
// at `time` + x was captured `elapsed` + x * `rate` seconds after the video's start.
struct ClockSpan {
  double time = 0;
  double elapsed = 0;
  double rate = 1;  // Below 1 in slow motion, and above 1 in a time-lapse.

  friend bool operator==(const ClockSpan&, const ClockSpan&) = default;
};

// What a file says about its own recording.
struct Capture {
  std::optional<absl::Time> start;  // Of the first frame.
  bool is_local = false;            // `start` has no offset, and is held as if it were in UTC.
  std::string source;               // Where the file holds `start`, as videos(t) shows it.
  std::optional<double> timecode;   // Of the first frame, in seconds since midnight.
  std::vector<ClockSpan> clock;     // In order. Empty if `time` keeps pace with the wall clock.
  std::optional<double> latitude;
  std::optional<double> longitude;
  std::string device;  // The camera's make and model.
};

// An immutable run of frames, known by its content wherever it lies. A file is one segment. So is
// a recording, though it grows, by fragments.
struct Segment {
  // A file of sound alone has no picture, and so no size.
  bool has_picture() const { return width > 0; }
  // What cached results know the pixels and the sound by.
  std::string PictureKey() const { return fingerprint + std::string(picture_revision, '+'); }
  std::string SoundKey() const { return fingerprint + std::string(sound_revision, '+'); }

  std::int64_t id = 0;      // Given by the store.
  std::string fingerprint;  // The segment's key in the cache, which never changes.
  std::string codec;
  int width = 0;  // As shown.
  int height = 0;
  std::int64_t frames = 0;
  double duration = 0;
  Capture capture;
  std::string damage;  // Empty if none was seen.
  bool has_sound = false;
  std::string transcript;  // The digest of its own subtitles, in hex; empty if it has none.
  std::vector<std::string> warnings;  // What ingest tells the user about how the file was read.
  int track = 0;                      // Which of the file's cameras this is, from 0.
  int tracks = 1;                     // How many cameras the file has.

  // How far a segment from format 1 has been read again; see engine/reindex.h.
  enum class Reading : std::uint8_t { kFormat1, kPictureChecked, kCurrent };
  Reading reading = Reading::kCurrent;
  // How often reading the file again has changed its pixels, and its sound.
  int picture_revision = 0;
  int sound_revision = 0;

  // What tells whether a file has this content; see files/content_hash.h.
  std::string sample;
  std::string digest;  // Empty unless all of its bytes have been read.
  // Format 1 knew a large file by its sample alone. Until such a segment has a digest, the sample
  // vouches for the files that were last written before this time, that of the migration.
  std::optional<absl::Time> sampled_until;
};

// A segment's frame index, as the media layer packs it and the store keeps it.
struct PackedIndex {
  int version = 0;
  std::string timeline;
  std::string packets;
  std::string sound;  // Empty if the segment has none.
};

// What a recording grows by: whole GOPs, as MPEG-TS. Its index is that of these bytes alone.
struct Fragment {
  static constexpr std::int32_t kTicksASecond = 90'000;

  double StartSeconds() const { return static_cast<double>(start) / kTicksASecond; }
  double EndSeconds() const { return static_cast<double>(end) / kTicksASecond; }

  // Where it lies in the recording: by frames, ticks and bytes.
  std::int64_t first_frame = 0;
  std::int64_t end_frame = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t offset = 0;
  std::int64_t size = 0;
  bool is_last = false;
  PackedIndex index;
};

// In order. Those that were erased leave gaps.
using Fragments = std::vector<Fragment>;

}  // namespace viva
