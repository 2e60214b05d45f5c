#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/planes.h"

// The maths that turns stored planes into a model's input. The CPU's loops and the CUDA kernel both
// call it, and differ only in the order of their work.

#ifdef __CUDACC__
#define VIVA_HOST_DEVICE __host__ __device__
#else
#define VIVA_HOST_DEVICE
#endif

namespace viva {

// All filters are antialiased, as Pillow's are.
enum class Filter : std::uint8_t { kBilinear, kBicubic, kLanczos };

// Along one axis of a plane, the samples that make one output: from `first` up to `end`.
struct Taps {
  int first;
  int end;
  float first_distance;  // From the output's centre, in units of the filter.
  float spacing;
  Filter filter;

  // To be divided by the sum of all.
  VIVA_HOST_DEVICE float Weight(int sample) const {
    const float x = std::abs(first_distance + static_cast<float>(sample - first) * spacing);
    if (filter == Filter::kBilinear) return std::max(0.0F, 1 - x);
    if (filter == Filter::kLanczos) {
      const float angle = 3.14159265F * x;
      if (x >= 3) return 0;
      return x < 1e-4F ? 1 : 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle);
    }
    if (x < 1) return (1.5F * x - 2.5F) * x * x + 1;  // Keys' cubic, with a = -1/2.
    return x < 2 ? ((-0.5F * x + 2.5F) * x - 4) * x + 2 : 0;
  }
};

// Evenly spaced outputs along one axis of a plane, measured in its samples.
struct Axis {
  double begin;
  double step;  // Negative to mirror.
  int samples;
  Filter filter;

  // How far from an output's centre a sample still counts. That it grows is the antialiasing.
  VIVA_HOST_DEVICE double Reach() const {
    if (filter == Filter::kLanczos) return std::max(1.0, std::abs(step)) * 3;
    return std::max(1.0, std::abs(step)) * (filter == Filter::kBicubic ? 2 : 1);
  }

  VIVA_HOST_DEVICE Taps TapsOf(int output) const {
    const double centre = begin + (output + 0.5) * step;
    const auto nearest = [](double x) { return static_cast<int>(std::floor(x + 0.5)); };
    const int first = std::min(std::max(nearest(centre - Reach()), 0), samples - 1);
    const int end = std::min(std::max(nearest(centre + Reach()), first + 1), samples);
    const float spacing = 1 / std::max(1.0F, static_cast<float>(std::abs(step)));
    return {first, end, static_cast<float>(first + 0.5 - centre) * spacing, spacing, filter};
  }

  // All the samples that the outputs from `from` to `to`, inclusive, use.
  VIVA_HOST_DEVICE std::array<int, 2> Span(int from, int to) const {
    return {TapsOf(step < 0 ? to : from).first, TapsOf(step < 0 ? from : to).end};
  }
};

// All that is to be done to one picture. Its rows and columns lie as the stored ones do.
struct Resampling {
  struct Source {
    const std::uint8_t* data;
    std::ptrdiff_t stride;
    int interleave;
    Axis x;
    Axis y;

    template <typename Sample>
    VIVA_HOST_DEVICE const Sample* Row(int row) const {
      return reinterpret_cast<const Sample*>(data + row * stride);
    }
  };

  // One channel of the input, from the three resampled planes.
  struct Channel {
    std::array<float, 4> colour;
    float mean;  // In levels, from 0 to 255.
    float scale;

    VIVA_HOST_DEVICE float operator()(float a, float b, float c) const {
      const float value = colour[0] * a + colour[1] * b + colour[2] * c + colour[3];
      // Models are trained on whole levels, and some notice the difference.
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is right from 0 up, and it vectorises.
      const int level = std::min(std::max(static_cast<int>(255 * value + 0.5F), 0), 255);
      return (static_cast<float>(level) - mean) * scale;
    }
  };

  std::array<Source, 3> sources;
  std::array<Channel, 3> channels;
  int sample_bytes;
  int columns;
  int rows;
  // Floats of the tensor from one output to the next. Swapping them transposes the picture.
  std::ptrdiff_t column_step;
  std::ptrdiff_t row_step;
};

}  // namespace viva
