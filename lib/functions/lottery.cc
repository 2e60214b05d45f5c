// What `SAMPLE n PERCENT` becomes. A frame's lot depends on its video's name and its number alone.

#include <cstdint>

#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

// FNV-1a, and then SplitMix64's mixing, which no release or platform changes.
bool IsDrawn(std::string_view video, std::int64_t frame, double percent) {
  std::uint64_t lot = 0xcbf29ce484222325;
  for (const unsigned char byte : video) lot = (lot ^ byte) * 0x100000001b3;
  lot += static_cast<std::uint64_t>(frame) * 0x9e3779b97f4a7c15;
  lot = (lot ^ lot >> 30) * 0xbf58476d1ce4e5b9;
  lot = (lot ^ lot >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((lot ^ lot >> 31) >> 11) * 0x1p-53 < percent / 100;
}

}  // namespace

void AddLottery(Registry& registry) { registry["IS SAMPLED"] = Overloads({IsDrawn}); }

}  // namespace viva
