#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "core/planes.h"
#include "media/sound_reader.h"
#include "viva/value.h"

namespace viva {

// Encodes an MP4 file that browsers play. Errors give the cause alone. Not thread-safe.
class ClipWriter {
 public:
  static constexpr SoundFormat kSound{48'000, 2};

  struct Format {
    // A clip of sound alone has no size, and takes no frames.
    bool has_picture() const { return size.width > 0; }

    Size size;       // The width and the height must be even.
    double fps = 0;  // Roughly. It only guides the encoder.
    bool has_sound = false;
    int threads = 1;
  };

  static absl::StatusOr<std::unique_ptr<ClipWriter>> Create(const std::filesystem::path& path,
                                                            const Format& format);
  virtual ~ClipWriter() = default;

  // The image must have the format's size, and is shown for `seconds`.
  virtual absl::Status AddFrame(const Image& image, double seconds) = 0;
  virtual absl::Status AddSound(std::span<const float> samples) = 0;
  // The file cannot be played until this has succeeded.
  virtual absl::Status Finish() = 0;
};

}  // namespace viva
