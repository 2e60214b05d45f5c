// The predicate of `SAMPLE n PERCENT`. It hashes the video's name and the frame's number, so every
// run samples the same frames.

#include <cstdint>

#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

// FNV-1a, and then SplitMix64's mixing, which no release or platform changes.
bool IsInSample(std::string_view video, std::int64_t frame, double percent) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : video) hash = (hash ^ byte) * 0x100000001b3;
  hash += static_cast<std::uint64_t>(frame) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((hash ^ hash >> 31) >> 11) * 0x1p-53 < percent / 100;
}

}  // namespace

void AddBernoulliSample(Registry& registry) { registry["IS SAMPLED"] = Overloads({IsInSample}); }

}  // namespace viva
