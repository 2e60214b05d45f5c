#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "viva/value.h"

namespace viva {

// Frames that an application holds or makes, which Database::Ingest takes as a video.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  // Results are cached under the fingerprint, so it must differ wherever the frames or their times
  // do. Fingerprint and Timestamps are called on the thread that ingests.
  virtual std::string Fingerprint() const = 0;
  // The second at which each frame is shown, and then the one at which the last ends. They must
  // rise, by a microsecond or more.
  virtual std::vector<double> Timestamps() const = 0;

  // Frames count from 0, and are asked for in any order, by several threads at once. The pixels
  // must not change while a copy of the Image lives. Read may fail or throw, and must not use the
  // database.
  virtual absl::StatusOr<Image> Read(std::int64_t frame) const = 0;
};

}  // namespace viva
