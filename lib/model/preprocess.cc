#include "model/preprocess.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/vectorized.h"

namespace viva {
namespace {

constexpr int kLanes = 8;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

// The taps of every output along an axis, with their weights worked out.
struct TapTable {
  TapTable(const Axis& axis, int outputs)
      : stride((static_cast<int>(2 * axis.Reach()) + kLanes) / kLanes * kLanes),
        weights(static_cast<std::size_t>(stride) * outputs) {
    for (int i = 0; i < outputs; ++i) {
      const Taps taps = axis.TapsOf(i);
      const std::span own(&weights[static_cast<std::size_t>(i) * stride], taps.end - taps.first);
      float sum = 0;
      for (int j = taps.first; j < taps.end; ++j) sum += own[j - taps.first] = taps.Weight(j);
      for (float& weight : own) weight /= sum;
      first.push_back(taps.first);
      count.push_back(taps.end - taps.first);
    }
  }

  const float* WeightsOf(int output) const {
    return &weights[static_cast<std::size_t>(output) * stride];
  }

  int stride;
  std::vector<float> weights;  // `stride` for each output, padded with zeros.
  std::vector<int> first;
  std::vector<int> count;
};

// Resamples one plane, a row of output at a time: down the columns first, then along the row.
class PlaneResampler {
 public:
  PlaneResampler(const Resampling::Source& source, int columns, int rows)
      : source_(source),
        span_(source.x.Span(0, columns - 1)),
        across_(source.x, columns),
        down_(source.y, rows),
        blended_(source.x.samples + across_.stride),
        row_(columns) {}

  template <typename Sample>
  const float* Row(int y) {
    if (source_.interleave == 1) BlendDown<Sample, 1>(y);
    if (source_.interleave == 2) BlendDown<Sample, 2>(y);
    if (source_.interleave == 3) BlendDown<Sample, 3>(y);
    const float* blended = blended_.data();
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
  template <typename Sample, std::ptrdiff_t kInterleave>
  void BlendDown(int y) {
    float* __restrict blended = blended_.data();
    const auto [low, high] = span_;
    std::fill(blended + low, blended + high, 0.0F);
    for (int tap = 0; tap < down_.count[y]; ++tap) {
      const Sample* __restrict samples = source_.Row<Sample>(down_.first[y] + tap);
      const float weight = down_.WeightsOf(y)[tap];
      for (int x = low; x < high; ++x)
        blended[x] += weight * static_cast<float>(samples[x * kInterleave]);
    }
  }

  Resampling::Source source_;
  std::array<int, 2> span_;
  TapTable across_;
  TapTable down_;
  std::vector<float> blended_;
  std::vector<float> row_;
};

VIVA_VECTORIZED void Resample(const Resampling& job, float* tensor) {
  const int columns = job.columns;
  std::vector<PlaneResampler> resamplers;
  for (const auto& source : job.sources) resamplers.emplace_back(source, columns, job.rows);
  std::vector<float> values(columns);
  for (int row = 0; row < job.rows; ++row) {
    std::array<const float*, 3> in{};
    for (int i = 0; i < 3; ++i) {
      in[i] = job.sample_bytes == 2 ? resamplers[i].Row<std::uint16_t>(row)
                                    : resamplers[i].Row<std::uint8_t>(row);
    }
    for (int c = 0; c < 3; ++c) {
      const Resampling::Channel channel = job.channels[c];
      for (int i = 0; i < columns; ++i) values[i] = channel(in[0][i], in[1][i], in[2][i]);
      float* out = tensor + row * job.row_step + c;
      for (int i = 0; i < columns; ++i) out[i * job.column_step] = values[i];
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

Resampling Preprocessing::Plan(const Picture& picture) const {
  const Planes& planes = picture.planes;
  const auto [transpose, mirror_x, mirror_y] = planes.orientation;
  const Box box = Visible(picture.shown);
  const Size input = InputSize(picture.shown);

  // One axis of the input, in fractions of the stored picture.
  struct Extent {
    double begin;
    double end;
    int outputs;
  };
  Extent across = {mirror_x ? 1 - box.x1 : box.x1, mirror_x ? 1 - box.x2 : box.x2, input.width};
  Extent down = {mirror_y ? 1 - box.y1 : box.y1, mirror_y ? 1 - box.y2 : box.y2, input.height};
  if (transpose) std::swap(across, down);
  const auto axis = [&](const Extent& extent, double pixels, int per_sample, int samples) {
    const double scale = pixels / per_sample;
    return Axis{extent.begin * scale, (extent.end - extent.begin) * scale / extent.outputs, samples,
                filter};
  };

  Resampling job{.sample_bytes = planes.sample_bytes,
                 .columns = across.outputs,
                 .rows = down.outputs,
                 .column_step = 3,
                 .row_step = std::ptrdiff_t{3} * input.width};
  if (transpose) std::swap(job.column_step, job.row_step);
  const Planes::Plane& full = planes.planes[0];
  for (int i = 0; i < 3; ++i) {
    const Planes::Plane& plane = planes.planes[i];
    job.sources[i] = {plane.data, plane.stride, plane.interleave,
                      axis(across, full.width, plane.step_x, plane.width),
                      axis(down, full.height, plane.step_y, plane.height)};
    job.channels[i] = {planes.to_rgb[i], 255 * mean[i], 1 / (255 * deviation[i])};
  }
  return job;
}

void Preprocess(const Picture& picture, const Preprocessing& how, std::span<float> tensor) {
  Resample(how.Plan(picture), tensor.data());
}

}  // namespace viva
