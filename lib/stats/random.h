#pragma once

#include <cstdint>

namespace viva {

// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t Next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // `limit` is positive. The bias is at most limit / 2^64.
  std::uint32_t Below(std::uint64_t limit) { return static_cast<std::uint32_t>(Next() % limit); }

  // From 0 up to 1.
  double Fraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  std::uint64_t state_;
};

// Removes one of the `items`, each as likely as the next. There must be some.
template <typename Items>
auto Draw(Items& items, Random& random) {
  auto& place = items[random.Below(items.size())];
  const auto item = place;
  place = items.back();
  items.pop_back();
  return item;
}

}  // namespace viva
