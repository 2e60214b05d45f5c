#include "model/preprocess.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

// The loops below are written for the compiler to vectorise, once for each kind of processor.
// The choice among them is made at load time, before the thread sanitizer is ready for it.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VIVA_VECTORIZED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define VIVA_VECTORIZED
#endif

namespace viva {
namespace {

using Filter = Preprocessing::Filter;

constexpr int kLanes = 8;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

double Weight(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (filter == Filter::kBilinear) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;  // Keys' cubic, with a = -1/2.
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// One axis of the work, along the stored picture: `count` outputs that evenly cover the stretch
// from `begin` to `end`, in pixels. It runs backwards to mirror.
struct Axis {
  double begin;
  double end;
  int count;
};

// For each output along an axis, which samples of a plane make it, and by what weights.
struct Taps {
  Taps(const Axis& axis, int samples, int pixels_per_sample, Filter filter) {
    const double step = (axis.end - axis.begin) / axis.count / pixels_per_sample;
    const double widen = std::max(1.0, std::abs(step));  // This is the antialiasing.
    const double reach = widen * (filter == Filter::kBicubic ? 2 : 1);
    stride = (static_cast<int>(2 * reach) + kLanes) / kLanes * kLanes;
    weights.resize(static_cast<std::size_t>(stride) * axis.count);
    for (int i = 0; i < axis.count; ++i) {
      const double centre = axis.begin / pixels_per_sample + (i + 0.5) * step;
      const int from = std::clamp(static_cast<int>(std::lround(centre - reach)), 0, samples - 1);
      const int to = std::clamp(static_cast<int>(std::lround(centre + reach)), from + 1, samples);
      const std::span<float> own(&weights[static_cast<std::size_t>(i) * stride], to - from);
      float sum = 0;
      for (int j = from; j < to; ++j) {
        sum += own[j - from] = static_cast<float>(Weight(filter, (j + 0.5 - centre) / widen));
      }
      for (float& weight : own) weight /= sum;
      first.push_back(from);
      count.push_back(to - from);
      low = std::min(low, from);
      high = std::max(high, to);
    }
  }

  const float* WeightsOf(int output) const {
    return &weights[static_cast<std::size_t>(output) * stride];
  }

  std::vector<int> first;
  std::vector<int> count;
  std::vector<float> weights;  // `stride` for each output, padded with zeros.
  int stride = 0;
  int low = 1 << 30;  // All outputs together use the samples from `low` up to `high`.
  int high = 0;
};

// Resamples one plane, a row of output at a time: down the columns first, then along the row.
class PlaneResampler {
 public:
  PlaneResampler(const Planes::Plane& plane, const Axis& x, const Axis& y, Filter filter)
      : plane_(plane),
        across_(x, plane.width, plane.step_x, filter),
        down_(y, plane.height, plane.step_y, filter),
        blended_(plane.width + across_.stride),
        row_(x.count) {}

  template <typename Sample>
  const float* Row(int y) {
    float* __restrict blended = blended_.data();
    const int low = across_.low;
    const int high = across_.high;
    std::fill(blended + low, blended + high, 0.0F);
    for (int tap = 0; tap < down_.count[y]; ++tap) {
      const auto* __restrict samples =
          reinterpret_cast<const Sample*>(plane_.data + (down_.first[y] + tap) * plane_.stride);
      const float weight = down_.WeightsOf(y)[tap];
      for (int x = low; x < high; ++x) blended[x] += weight * static_cast<float>(samples[x]);
    }
    for (int x = 0; x < std::ssize(row_); ++x) {
      Lanes sum = {};
      for (int tap = 0; tap < across_.stride; tap += kLanes) {
        Lanes values;
        Lanes weights;
        std::memcpy(&values, blended + across_.first[x] + tap, sizeof values);
        std::memcpy(&weights, across_.WeightsOf(x) + tap, sizeof weights);
        sum += values * weights;
      }
      sum += __builtin_shufflevector(sum, sum, 4, 5, 6, 7, 0, 1, 2, 3);
      sum += __builtin_shufflevector(sum, sum, 2, 3, 0, 1, 6, 7, 4, 5);
      row_[x] = sum[0] + sum[1];
    }
    return row_.data();
  }

 private:
  Planes::Plane plane_;
  Taps across_;
  Taps down_;
  std::vector<float> blended_;
  std::vector<float> row_;
};

VIVA_VECTORIZED void Resample(const Planes& planes, const Axis& x, const Axis& y,
                              const Preprocessing& how, float* tensor) {
  std::vector<PlaneResampler> resamplers;
  for (const Planes::Plane& plane : planes.planes) resamplers.emplace_back(plane, x, y, how.filter);
  // Along a stored row, a transposed picture goes down the tensor.
  const bool transpose = planes.orientation.transpose;
  const std::ptrdiff_t pixel_step = transpose ? 3 * y.count : 3;
  const std::ptrdiff_t row_step = transpose ? 3 : 3 * x.count;
  std::vector<float> channel(x.count);
  for (int row = 0; row < y.count; ++row) {
    std::array<const float*, 3> in{};
    for (int i = 0; i < 3; ++i) {
      in[i] = planes.bit_depth > 8 ? resamplers[i].Row<std::uint16_t>(row)
                                   : resamplers[i].Row<std::uint8_t>(row);
    }
    for (int c = 0; c < 3; ++c) {
      const auto [a, b, d, offset] = planes.to_rgb[c];
      const float mean = 255 * how.mean[c];
      const float scale = 1 / (255 * how.deviation[c]);
      for (int i = 0; i < x.count; ++i) {
        const float value = a * in[0][i] + b * in[1][i] + d * in[2][i] + offset;
        // Models are trained on whole levels, and some notice the difference.
        // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is right from 0 up, and it vectorises.
        const int level = std::clamp(static_cast<int>(255 * value + 0.5F), 0, 255);
        channel[i] = (static_cast<float>(level) - mean) * scale;
      }
      float* out = tensor + row * row_step + c;
      for (int i = 0; i < x.count; ++i) out[i * pixel_step] = channel[i];
    }
  }
}

}  // namespace

// The roundings are those of torchvision and, with a limit on the long side, of transformers.
Size Preprocessing::Resized(Size frame) const {
  if (short_side == 0) return stretch;
  const double shape = static_cast<double>(std::max(frame.width, frame.height)) /
                       std::min(frame.width, frame.height);
  int shorter = short_side;
  auto longer = static_cast<int>(std::int64_t{short_side} * std::max(frame.width, frame.height) /
                                 std::min(frame.width, frame.height));
  if (max_long_side > 0 && shape * short_side > max_long_side) {
    shorter = std::max(1, static_cast<int>(std::nearbyint(max_long_side / shape)));
    longer = max_long_side;
  }
  return frame.width < frame.height ? Size{shorter, longer} : Size{longer, shorter};
}

Box Preprocessing::Visible(Size frame) const {
  const Size whole = Resized(frame);
  const Size input = InputSize(frame);
  const double left = std::nearbyint((whole.width - input.width) / 2.0);
  const double top = std::nearbyint((whole.height - input.height) / 2.0);
  return {left / whole.width, top / whole.height, (left + input.width) / whole.width,
          (top + input.height) / whole.height};
}

void Preprocess(const Planes& planes, Size frame, const Preprocessing& how,
                std::span<float> tensor) {
  const Box box = how.Visible(frame);
  const Size input = how.InputSize(frame);
  const auto axis = [](double begin, double end, int count, bool mirror, int pixels) {
    return mirror ? Axis{(1 - begin) * pixels, (1 - end) * pixels, count}
                  : Axis{begin * pixels, end * pixels, count};
  };
  const auto [transpose, mirror_x, mirror_y] = planes.orientation;
  const Planes::Plane& full = planes.planes[0];
  const Axis x = axis(box.x1, box.x2, input.width, mirror_x, transpose ? full.height : full.width);
  const Axis y = axis(box.y1, box.y2, input.height, mirror_y, transpose ? full.width : full.height);
  Resample(planes, transpose ? y : x, transpose ? x : y, how, tensor.data());
}

}  // namespace viva
