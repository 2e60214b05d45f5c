#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "vision/text_finder.h"

namespace viva {

// A model that spells out one line of text. Thread-safe.
class TextReader {
 public:
  static absl::StatusOr<TextReader> Load(const ModelPackage& package);

  // A detection for each line, from the top down, with its text as its label. Regions that lie side
  // by side are one line. Those that score below the package's floor are left out.
  absl::StatusOr<std::vector<Detection>> Read(const Frame& frame,
                                              std::span<const TextRegion> regions) const;

 private:
  absl::StatusOr<Detection> ReadOne(const Image& image, const TextRegion& region) const;

  std::shared_ptr<ModelRunner> runner_;
  TextReaderSettings settings_;
  double least_score_ = 0;
};

}  // namespace viva
