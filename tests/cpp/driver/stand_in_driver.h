#pragma once

#include <cstdint>
#include <limits>
#include <string>

// Plays NVIDIA's driver to FFmpeg's real NVDEC code, and decodes in software. It shows that we use
// FFmpeg rightly, and nothing about any GPU.

struct StandInDriver {
  // Added to an address of the device's memory, so that code which reads it on the host crashes.
  static constexpr std::uintptr_t kElsewhere = std::uintptr_t{1} << 60;

  // NVDEC is told a stream's settings in structures. The stand-in reads them from this file, which
  // must have them as a raw stream does.
  std::string video;
  bool has_codec = true;
  int pictures_left = std::numeric_limits<int>::max();  // Until decoding fails.
  int allocations_left = std::numeric_limits<int>::max();
  bool in_context = false;
  bool spoils_pixels = false;  // One sample of each picture is wrong, and nothing says so.

  int pictures = 0;
  int planes_downloaded = 0;
  int held = 0;      // Decoders and allocations.
  int mistakes = 0;  // Uses of any context but the models' own.
};
