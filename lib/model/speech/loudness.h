#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace viva {

// Where some sound, at Audio::kRate, can be heard.
class Loudness {
 public:
  // In milliseconds from the first sample.
  struct Range {
    std::int64_t start = 0;
    std::int64_t end = 0;
  };

  explicit Loudness(std::span<const float> samples);

  // The range without its quiet ends; none if it is silent, which is below -60 dB of full scale.
  std::optional<Range> Audible(Range range) const;

 private:
  std::vector<double> powers_;  // The mean square of each step of time.
};

}  // namespace viva
