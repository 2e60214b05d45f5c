#include "model/patches.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "core/status.h"
#include "core/vectorized.h"
#include "model/pipeline.h"

namespace viva {
namespace {

constexpr float kLargestPatchCode = 127;
constexpr float kLargestQueryCode = 4095;  // With it, no sum of 4,096 products overflows.

// The bytes are this, the mean, each patch's own numbers, and each patch's codes.
struct PatchesHeader {
  std::uint32_t patches = 0;
  std::uint32_t dimensions = 0;
};

template <typename T>
void AppendRaw(std::span<const T> values, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

template <typename T>
std::vector<T> TakeRaw(std::size_t count, std::string_view& bytes) {
  std::vector<T> values(count);
  std::memcpy(values.data(), bytes.data(), count * sizeof(T));
  bytes.remove_prefix(count * sizeof(T));
  return values;
}

// Appends the values as multiples of a step, and returns that step.
template <typename Code>
float AppendCodes(std::span<const float> values, float largest_code, std::vector<Code>& codes) {
  float largest = 1e-12F;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  const float step = largest / largest_code;
  for (const float value : values) codes.push_back(static_cast<Code>(std::lrint(value / step)));
  return step;
}

// Integers add up to the same on every processor, and in any order.
VIVA_VECTORIZED void DotsOfCodes(const std::int8_t* rows, std::span<const std::int16_t> query,
                                 std::span<std::int32_t> dots) {
  for (std::int32_t& dot : dots) {
    std::int32_t sum = 0;
    for (std::size_t i = 0; i < query.size(); ++i) sum += rows[i] * query[i];
    dot = sum;
    rows += query.size();
  }
}

}  // namespace

std::string Patches::Pack(std::span<const float> numbers, std::size_t dimensions) {
  const std::size_t stride = dimensions + kOtherNumbers;
  const std::size_t count = numbers.size() / stride;
  std::vector<float> mean(dimensions);
  for (std::size_t patch = 0; patch < count; ++patch) {
    for (std::size_t i = 0; i < dimensions; ++i)
      mean[i] += numbers[patch * stride + i] / static_cast<float>(count);
  }
  std::vector<Patch> patches;
  std::vector<std::int8_t> codes;
  std::vector<float> difference(dimensions);
  for (std::size_t patch = 0; patch < count; ++patch) {
    const auto embedding = numbers.subspan(patch * stride, dimensions);
    const auto rest = numbers.subspan(patch * stride + dimensions, kOtherNumbers);
    std::ranges::transform(embedding, mean, difference.begin(), std::minus());
    patches.push_back({AppendCodes(difference, kLargestPatchCode, codes),
                       rest[0],
                       rest[1],
                       {rest[2], rest[3], rest[4], rest[5]}});
  }
  const PatchesHeader header{static_cast<std::uint32_t>(count),
                             static_cast<std::uint32_t>(dimensions)};
  std::string bytes;
  AppendRaw<PatchesHeader>({&header, 1}, bytes);
  AppendRaw<float>(mean, bytes);
  AppendRaw<Patch>(patches, bytes);
  AppendRaw<std::int8_t>(codes, bytes);
  return bytes;
}

absl::StatusOr<Patches> Patches::Of(std::string_view bytes) {
  const PatchesHeader header =
      bytes.size() < sizeof(PatchesHeader) ? PatchesHeader() : TakeRaw<PatchesHeader>(1, bytes)[0];
  const std::size_t count = header.patches;
  const std::size_t dimensions = header.dimensions;
  if (count == 0 || dimensions == 0 ||
      bytes.size() != dimensions * sizeof(float) + count * (sizeof(Patch) + dimensions))
    return FunctionError("what was kept of the image is damaged");
  Patches patches;
  patches.mean_ = TakeRaw<float>(dimensions, bytes);
  patches.patches_ = TakeRaw<Patch>(count, bytes);
  patches.codes_ = bytes;
  return patches;
}

Box Patches::BoxAt(std::size_t patch) const {
  return ToCorners(patches_[patch].centred_box.data());
}

std::vector<float> Patches::EmbeddingAt(std::size_t patch) const {
  const auto* codes = reinterpret_cast<const std::int8_t*>(codes_.data()) + patch * dimensions();
  std::vector<float> embedding = mean_;
  for (std::size_t i = 0; i < dimensions(); ++i)
    embedding[i] += patches_[patch].step * static_cast<float>(codes[i]);
  return embedding;
}

std::vector<float> Patches::Cosines(std::span<const float> vector) const {
  std::vector<std::int16_t> query;
  const float step = AppendCodes(vector, kLargestQueryCode, query);
  std::vector<std::int32_t> dots(size());
  DotsOfCodes(reinterpret_cast<const std::int8_t*>(codes_.data()), query, dots);
  const float with_mean = std::inner_product(mean_.begin(), mean_.end(), vector.begin(), 0.0F);
  std::vector<float> cosines(size());
  for (std::size_t patch = 0; patch < size(); ++patch)
    cosines[patch] = with_mean + step * patches_[patch].step * static_cast<float>(dots[patch]);
  return cosines;
}

std::vector<float> Patches::Scores(std::span<const float> phrase) const {
  std::vector<float> scores = Cosines(phrase);
  for (std::size_t patch = 0; patch < size(); ++patch) {
    const float logit = (scores[patch] + patches_[patch].shift) * patches_[patch].scale;
    scores[patch] = 1 / (1 + std::exp(-logit));
  }
  return scores;
}

}  // namespace viva
