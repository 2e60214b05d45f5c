#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace viva {

// One piece of evidence of who someone is, such as the mean embedding of a track.
struct IdentitySample {
  std::span<const float> unit;  // All are of one size.
  double weight = 1;            // Above 0.
  // Two samples that share a moment, or have different labels other than 0, are never in one group.
  std::span<const std::int64_t> moments;
  std::uint32_t label = 0;
  // A weak sample may join a group, but starts none and draws no other sample into it.
  bool is_weak = false;
};

// Gives each sample's group, numbered from 0 without gaps, or none for a weak one that fits none.
// Groups merge by their mean similarity, the most similar first, so no chain of pairs joins two.
// That must reach `least`, and a little more the more groups there are to be mistaken for.
//
// The time is about linear in the samples. It works on the calling thread, gives the same answer
// each time, and calls CheckInterrupt.
std::vector<std::optional<std::size_t>> GroupIdentities(std::span<const IdentitySample> samples,
                                                        double least);

}  // namespace viva
