#include "model/byte_resize.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <numeric>
#include <vector>

#include "core/frame.h"
#include "core/vectorized.h"

namespace viva {
namespace {

// Taps::Weight takes its sines in floats, which would change the last bit of some weights.
double ExactLanczos(const Axis& axis, int output, int sample) {
  const auto sinc = [](double x) {
    return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
  };
  const double x = (sample + 0.5 - (output + 0.5) * axis.step) / std::max(1.0, axis.step);
  return std::abs(x) < 3 ? sinc(x) * sinc(x / 3) : 0;
}

// The weights of each output along one axis, in fixed point.
struct FixedPointTaps {
  FixedPointTaps(int samples, int outputs, Filter filter) {
    const Axis axis{0, static_cast<double>(samples) / outputs, samples, filter};
    std::vector<std::vector<double>> exact(outputs);
    double largest = 0;
    for (int output = 0; output < outputs; ++output) {
      const Taps taps = axis.TapsOf(output);
      first.push_back(taps.first);
      std::vector<double>& own = exact[output];
      for (int sample = taps.first; sample < taps.end; ++sample)
        own.push_back(filter == Filter::kLanczos ? ExactLanczos(axis, output, sample)
                                                 : taps.Weight(sample));
      const double sum = std::reduce(own.begin(), own.end());
      for (double& weight : own) largest = std::max(largest, weight /= sum);
    }
    // There are as many bits as leave the largest weight within 16, with its sign.
    constexpr int kMostBits = 22;
    while (bits < kMostBits && std::lround(std::ldexp(largest, bits + 1)) <= INT16_MAX) ++bits;
    for (const std::vector<double>& own : exact) {
      std::vector<int>& fixed = weights.emplace_back();
      for (const double weight : own)
        fixed.push_back(static_cast<int>(std::lround(std::ldexp(weight, bits))));
    }
  }

  std::vector<int> first;
  std::vector<std::vector<int>> weights;
  int bits = 0;
};

// Each row of `out` is a blend of rows of `in`.
VIVA_VECTORIZED void BlendByteRows(const Image& in, const FixedPointTaps& taps, const Image& out) {
  const std::size_t length = std::size_t{3} * in.width;
  const int bits = taps.bits;
  std::vector<int> sums(length);
  for (int y = 0; y < out.height; ++y) {
    std::ranges::fill(sums, 1 << (bits - 1));
    const std::uint8_t* __restrict row = in.rgb.get() + taps.first[y] * length;
    int* __restrict sum = sums.data();
    for (const int weight : taps.weights[y]) {
      for (std::size_t i = 0; i < length; ++i) sum[i] += weight * row[i];
      row += length;
    }
    std::uint8_t* __restrict blended = out.rgb.get() + y * length;
    for (std::size_t i = 0; i < length; ++i) blended[i] = std::clamp(sum[i] >> bits, 0, 255);
  }
}

Image WithHeight(const Image& image, int height, Filter filter) {
  Image resized = BlankImage({image.width, height});
  BlendByteRows(image, FixedPointTaps(image.height, height, filter), resized);
  return resized;
}

Image TransposedImage(const Image& image) {
  Image turned = BlankImage({image.height, image.width});
  const std::size_t width = image.width;
  const std::size_t height = image.height;
  for (std::size_t x = 0; x < width; ++x) {
    for (std::size_t y = 0; y < height; ++y)
      std::memcpy(turned.rgb.get() + 3 * (x * height + y), image.rgb.get() + 3 * (y * width + x),
                  3);
  }
  return turned;
}

}  // namespace

Image ResizeInBytes(const Image& image, Size size, Filter filter) {
  const Image across = TransposedImage(WithHeight(TransposedImage(image), size.width, filter));
  return WithHeight(across, size.height, filter);
}

}  // namespace viva
