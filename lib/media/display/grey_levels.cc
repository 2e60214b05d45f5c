#include "media/display/grey_levels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

extern "C" {
#include <libavutil/pixdesc.h>
}

namespace viva {
namespace {

constexpr std::int64_t kMostSamples = 1 << 16;
// One pixel in so many, at each end, may be a dead or a stuck one.
constexpr std::size_t kPixelsAnOutlier = 500;
// A picture that spans this share of its format's range has 32 levels in 8 bits, and needs no more.
constexpr double kOrdinarySpan = 1.0 / 8;
// White, for sensors of 8, 10, 12 and 14 bits whose values are stored as they are.
constexpr std::array kSensorWhites = {255.0, 1023.0, 4095.0, 16383.0};

const AVPixFmtDescriptor& DescriptorOf(const AVFrame& frame) {
  return *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
}

bool IsFloat(const AVFrame& frame) { return DescriptorOf(frame).flags & AV_PIX_FMT_FLAG_FLOAT; }

// Calls `visit(y, values)` for each row.
void ForEachRow(const AVFrame& frame, const auto& visit) {
  std::array<const std::uint8_t*, 4> planes = {frame.data[0]};
  std::vector<std::uint32_t> words(frame.width);
  std::vector<double> values(frame.width);
  const bool is_float = IsFloat(frame);
  for (int y = 0; y < frame.height; ++y) {
    av_read_image_line2(words.data(), planes.data(), frame.linesize, &DescriptorOf(frame), 0, y, 0,
                        frame.width, 0, sizeof(std::uint32_t));
    std::ranges::transform(words, values.begin(), [&](std::uint32_t word) {
      return is_float ? static_cast<double>(std::bit_cast<float>(word)) : static_cast<double>(word);
    });
    visit(y, values);
  }
}

// Maps mark a pixel without a measurement with NaN, with an extreme value or with -9999.
bool IsMeasurement(double value) { return std::abs(value) < 1e30 && value != -9999; }

std::vector<double> SampleOf(const AVFrame& frame) {
  const std::int64_t step = std::int64_t{frame.width} * frame.height / kMostSamples | 1;
  std::vector<double> sample;
  ForEachRow(frame, [&](int y, const std::vector<double>& values) {
    // Each row starts at another column, so that no column counts more than the others.
    for (std::int64_t x = y % step; x < frame.width; x += step) {
      if (IsMeasurement(values[x])) sample.push_back(values[x]);
    }
  });
  return sample;
}

// From the least to the greatest value. Outliers are left out, unless they are all that varies.
GreyRange SpanOf(std::vector<double>& sample) {
  const auto ranked = [&](std::size_t rank) {
    std::ranges::nth_element(sample, sample.begin() + static_cast<std::ptrdiff_t>(rank));
    return sample[rank];
  };
  const std::size_t outliers = sample.size() / kPixelsAnOutlier;
  const GreyRange span{ranked(outliers), ranked(sample.size() - 1 - outliers)};
  if (span.black < span.white) return span;
  const auto [least, greatest] = std::ranges::minmax(sample);
  return {least, greatest};
}

// Widening 8 bits to 16 repeats the byte. Such a picture is ordinary, however dark or flat it is.
bool WasEightBits(const std::vector<double>& sample) {
  return std::ranges::all_of(
      sample, [](double value) { return static_cast<std::uint32_t>(value) % 0x101 == 0; });
}

}  // namespace

bool IsDeepGrey(const AVFrame& frame) {
  const AVPixFmtDescriptor& format = DescriptorOf(frame);
  if (format.nb_components != 1 && format.nb_components != 2) return false;
  return IsFloat(frame) ? format.comp[0].depth == 32 : format.comp[0].depth > 12;
}

std::optional<GreyRange> ChooseGreyRange(const AVFrame& frame) {
  std::vector<double> sample = SampleOf(frame);
  if (sample.empty()) return GreyRange();
  const GreyRange span = SpanOf(sample);
  const double width = span.white - span.black;
  if (IsFloat(frame)) {
    constexpr double kOvershoot = 0.05;  // Resampling leaves values a little outside 0 to 1.
    const bool is_unit = span.black >= -kOvershoot && span.white <= 1 + kOvershoot;
    if (is_unit && (width == 0 || width >= kOrdinarySpan)) return GreyRange();
    if (width == 0) return GreyRange{0, 2 * span.white};
  } else {
    const double full = std::ldexp(1.0, DescriptorOf(frame).comp[0].depth);
    const bool reaches_top_bits = span.white >= full / 4;
    if (width == 0 || (reaches_top_bits && width >= kOrdinarySpan * full) || WasEightBits(sample))
      return std::nullopt;
  }
  // The sensor's own range keeps the look of a picture, and keeps it steady from frame to frame.
  for (const double white : kSensorWhites) {
    if (span.black >= 0 && span.white <= white && width >= white / 2) return GreyRange{0, white};
  }
  return span;
}

void MapGreyRange(const AVFrame& frame, GreyRange range, AVFrame& grey8) {
  const double scale = 255 / (range.white - range.black);
  ForEachRow(frame, [&](int y, const std::vector<double>& values) {
    std::uint8_t* row = grey8.data[0] + std::ptrdiff_t{y} * grey8.linesize[0];
    std::ranges::transform(values, row, [&](double value) {
      const double level = (value - range.black) * scale + 0.5;
      return static_cast<std::uint8_t>(level > 0 ? std::min(level, 255.0) : 0);
    });
  });
}

}  // namespace viva
