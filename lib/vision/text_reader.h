#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "vision/text_finder.h"

namespace viva {

struct TextReaderSettings {
  int height = 0;
  int min_width = 0;
  std::vector<std::string> characters;  // For the classes from 1 on. Class 0 is the blank.
};

struct ReadCharacter {
  std::string text;
  double score = 0;
  float place = 0;  // About where its middle is, as a share of the region's width.
};

// The upright box around a region, within the frame.
Box BoundsOf(const TextRegion& region);

// A model that spells out one line of text. Thread-safe.
struct TextReader {
  // A detection for each line, from the top down, with its text as its label. Regions that lie side
  // by side are one line. Regions that score below `min_score` are left out.
  absl::StatusOr<std::vector<Detection>> Read(const Frame& frame,
                                              std::span<const TextRegion> regions) const;
  // The characters of one region, from the left.
  absl::StatusOr<std::vector<ReadCharacter>> Spell(const Image& image,
                                                   const TextRegion& region) const;

  GraphPtr graph;
  TextReaderSettings settings;
  double min_score = 0;
};

}  // namespace viva
