#include "media/display/tone_mapping.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/vectorized.h"

namespace viva {
namespace {

// Light is measured here in units of reference white, which ITU-R BT.2408 puts at 203 cd/m².
constexpr double kWhiteNits = 203;
// Light up to the knee is shown as it is. All that is brighter shares the rest of the range, where
// reference white comes to 231 of 255, and 1,000 cd/m² to 251.
constexpr float kKnee = 0.6F;
constexpr float kHeadroom = 1 - kKnee;

constexpr int kSteps = 1 << 13;  // In each table.
constexpr int kBlock = 256;      // The pixels that go through each stage together.

template <typename T>
using Table = std::array<T, kSteps>;
template <typename T>
using Block = std::array<std::array<T, kBlock>, 3>;
using Matrix = std::array<std::array<float, 3>, 3>;

// From linear RGB with other primaries to that of BT.709.
constexpr Matrix kFromBt2020 = {{{1.660491F, -0.587641F, -0.072850F},
                                 {-0.124550F, 1.132900F, -0.008349F},
                                 {-0.018151F, -0.100579F, 1.118730F}}};
constexpr Matrix kFromP3 = {
    {{1.224940F, -0.224940F, 0}, {-0.042057F, 1.042057F, 0}, {-0.019638F, -0.078636F, 1.098274F}}};
constexpr Matrix kIdentity = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

const Matrix& ToBt709(AVColorPrimaries primaries) {
  if (primaries == AVCOL_PRI_BT709) return kIdentity;
  return primaries == AVCOL_PRI_SMPTE431 || primaries == AVCOL_PRI_SMPTE432 ? kFromP3 : kFromBt2020;
}

// The functions of PQ and HLG are those of ITU-R BT.2100.
double PqLight(double signal) {
  const double power = std::pow(signal, 32.0 / 2523);
  const double ratio = std::max(power - 107.0 / 128, 0.0) / (2413.0 / 128 - 2392.0 / 128 * power);
  return 10'000 / kWhiteNits * std::pow(ratio, 8192.0 / 1305);
}

double HlgSceneLight(double signal) {
  if (signal <= 0.5) return signal * signal / 3;
  return (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
}

// What a display of 1,000 cd/m² multiplies the light of a scene by.
double HlgGain(double luminance) { return 1000 / kWhiteNits * std::pow(luminance, 0.2); }

double SrgbLevel(double light) {
  return std::round(
      255 * (light <= 0.0031308 ? 12.92 * light : 1.055 * std::pow(light, 1 / 2.4) - 0.055));
}

template <typename T>
Table<T> Tabulate(double (*function)(double)) {
  Table<T> table;
  for (int i = 0; i < kSteps; ++i) table[i] = static_cast<T>(function(i / (kSteps - 1.0)));
  return table;
}

struct Tables {
  Table<float> pq_light = Tabulate<float>(PqLight);
  Table<float> hlg_scene_light = Tabulate<float>(HlgSceneLight);
  Table<float> hlg_gain = Tabulate<float>(HlgGain);
  Table<std::uint8_t> srgb_level = Tabulate<std::uint8_t>(SrgbLevel);
};

// A table's entry for a value from 0 to 1. Clamping the integer lets the compiler vectorise.
int StepOf(float value) {
  return std::clamp(static_cast<int>(value * (2 * kSteps - 2) + 1) >> 1, 0, kSteps - 1);
}

template <typename Sample>
void ReadSamples(const Planes& picture, int x, int y, int count, Block<float>& samples) {
  for (int c = 0; c < 3; ++c) {
    const Planes::Plane& plane = picture.planes[c];
    const auto* row = reinterpret_cast<const Sample*>(plane.data + y / plane.step_y * plane.stride);
    const int shift = std::countr_zero(static_cast<unsigned>(plane.step_x));
    const std::ptrdiff_t step = plane.interleave;
    // The first two cases are the usual ones, and the compiler can vectorise them.
    if (step == 1 && shift == 0) {
      std::copy_n(row + x, count, samples[c].begin());
    } else if (step == 1 && shift == 1) {
      const Sample* first = row + x / 2;
      for (std::ptrdiff_t i = 0; i < (count + 1) / 2; ++i)
        samples[c][2 * i] = samples[c][2 * i + 1] = first[i];
    } else {
      for (int i = 0; i < count; ++i) samples[c][i] = row[((x + i) >> shift) * step];
    }
  }
}

// Turns samples into the light that an HDR display would give.
void ToLight(const Tables& tables, const ColourMatrix& to_rgb, bool is_hlg, Block<float>& pixels) {
  Block<int> steps;
  for (int c = 0; c < 3; ++c) {
    const auto [m0, m1, m2, offset] = to_rgb[c];
    for (int i = 0; i < kBlock; ++i)
      steps[c][i] = StepOf(m0 * pixels[0][i] + m1 * pixels[1][i] + m2 * pixels[2][i] + offset);
  }
  const Table<float>& light = is_hlg ? tables.hlg_scene_light : tables.pq_light;
  for (int c = 0; c < 3; ++c) {
    for (int i = 0; i < kBlock; ++i) pixels[c][i] = light[steps[c][i]];
  }
  if (!is_hlg) return;
  for (int i = 0; i < kBlock; ++i)
    steps[0][i] = StepOf(0.2627F * pixels[0][i] + 0.678F * pixels[1][i] + 0.0593F * pixels[2][i]);
  for (int i = 0; i < kBlock; ++i) {
    const float gain = tables.hlg_gain[steps[0][i]];
    for (int c = 0; c < 3; ++c) pixels[c][i] *= gain;
  }
}

// Brings light into the range of sRGB. A pixel's channels are scaled alike, which keeps its hue.
void Compress(const Matrix& to_bt709, const Block<float>& light, Block<int>& steps) {
  Block<float> rgb;
  for (int c = 0; c < 3; ++c) {
    const auto [m0, m1, m2] = to_bt709[c];
    for (int i = 0; i < kBlock; ++i)
      rgb[c][i] = m0 * light[0][i] + m1 * light[1][i] + m2 * light[2][i];
  }
  std::array<float, kBlock> peaks;
  for (int i = 0; i < kBlock; ++i)
    peaks[i] = std::max(std::max(rgb[0][i], rgb[1][i]), std::max(rgb[2][i], kKnee));
  for (int i = 0; i < kBlock; ++i) {
    const float excess = peaks[i] - kKnee;
    const float gain = (kKnee + kHeadroom * excess / (excess + kHeadroom)) / peaks[i];
    for (int c = 0; c < 3; ++c) steps[c][i] = StepOf(rgb[c][i] * gain);
  }
}

VIVA_VECTORIZED void MapPixels(const Tables& tables, const Planes& picture, bool is_hlg,
                               const Matrix& to_bt709, AVFrame& gbrp) {
  constexpr std::array kPlaneOfChannel = {2, 0, 1};
  Block<float> pixels{};
  Block<int> steps;
  for (int y = 0; y < gbrp.height; ++y) {
    for (int x = 0; x < gbrp.width; x += kBlock) {
      const int count = std::min(kBlock, gbrp.width - x);
      if (picture.sample_bytes == 1) {
        ReadSamples<std::uint8_t>(picture, x, y, count, pixels);
      } else {
        ReadSamples<std::uint16_t>(picture, x, y, count, pixels);
      }
      ToLight(tables, picture.to_rgb, is_hlg, pixels);
      Compress(to_bt709, pixels, steps);
      for (int c = 0; c < 3; ++c) {
        const int plane = kPlaneOfChannel[c];
        std::uint8_t* row = gbrp.data[plane] + std::ptrdiff_t{y} * gbrp.linesize[plane] + x;
        for (int i = 0; i < count; ++i) row[i] = tables.srgb_level[steps[c][i]];
      }
    }
  }
}

}  // namespace

void InheritHdrTags(const AVCodecParameters& container, AVFrame& frame) {
  // HLG is also sent under the tag of BT.2020, for receivers that do not know it.
  const bool is_open = frame.color_trc == AVCOL_TRC_UNSPECIFIED ||
                       frame.color_trc == AVCOL_TRC_BT2020_10 ||
                       frame.color_trc == AVCOL_TRC_BT2020_12;
  if (!is_open || !IsHdr(container.color_trc)) return;
  frame.color_trc = container.color_trc;
  if (frame.color_primaries == AVCOL_PRI_UNSPECIFIED)
    frame.color_primaries = container.color_primaries;
  if (frame.colorspace == AVCOL_SPC_UNSPECIFIED) frame.colorspace = container.color_space;
  if (container.color_range == AVCOL_RANGE_JPEG) frame.color_range = AVCOL_RANGE_JPEG;
}

void ToneMap(const Planes& picture, AVColorTransferCharacteristic transfer,
             AVColorPrimaries primaries, AVFrame& gbrp) {
  static const Tables kTables;
  MapPixels(kTables, picture, transfer == AVCOL_TRC_ARIB_STD_B67, ToBt709(primaries), gbrp);
}

}  // namespace viva
