#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "viva/value.h"

namespace viva {

// How closely one model follows another of its task, over the results that it has been given.
class Agreement {
 public:
  enum class Measure : std::uint8_t {
    kSameLabel,  // For whole frames or the same faces.
    kSameBoxes,  // The F1 of boxes that have one label, and overlap by half.
    kCosine,
  };

  explicit Agreement(Measure measure) : measure_(measure) {}

  // Each takes the two models' results for one input.
  void AddDetections(std::span<const Detection> expected, std::span<const Detection> actual);
  void AddVectors(std::span<const float> expected, std::span<const float> actual);

  // What `value` is, in words.
  std::string_view name() const;
  // At most 1. None if neither model has found anything.
  std::optional<double> value() const;
  // Whether a user would notice the difference in many answers.
  bool is_poor() const;

 private:
  Measure measure_;
  double agreed_ = 0;
  double compared_ = 0;
};

}  // namespace viva
