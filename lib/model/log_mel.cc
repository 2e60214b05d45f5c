#include "model/log_mel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "viva/value.h"

namespace viva {
namespace {

constexpr int kWindow = 400;  // 25 ms, and 2^4 * 5^2.
constexpr int kBins = kWindow / 2 + 1;

struct Complex {
  double real = 0;
  double imaginary = 0;
};

// Element k is exp(-2 pi i k / kWindow).
std::array<Complex, kWindow> RootsOfUnity() {
  std::array<Complex, kWindow> roots;
  for (int k = 0; k < kWindow; ++k) {
    const double angle = -2 * std::numbers::pi * k / kWindow;
    roots[k] = {std::cos(angle), std::sin(angle)};
  }
  return roots;
}

// The Fourier transform of every `stride`th sample of a window, by Cooley and Tukey.
void Transform(const double* samples, std::ptrdiff_t stride, const Complex* roots, Complex* out) {
  const std::ptrdiff_t size = kWindow / stride;
  const std::ptrdiff_t radix = size % 2 == 0 ? 2 : 5;
  const std::ptrdiff_t part = size / radix;
  for (std::ptrdiff_t r = 0; r < radix; ++r) {
    if (part == 1) {
      out[r] = {samples[r * stride], 0};
    } else {
      Transform(samples + r * stride, stride * radix, roots, out + r * part);
    }
  }
  std::array<Complex, 5> storage;
  Complex* const parts = storage.data();
  for (std::ptrdiff_t k = 0; k < part; ++k) {
    for (std::ptrdiff_t r = 0; r < radix; ++r) parts[r] = out[r * part + k];
    for (std::ptrdiff_t bin = k; bin < size; bin += part) {
      Complex sum = parts[0];
      for (std::ptrdiff_t r = 1; r < radix; ++r) {
        const Complex root = roots[r * bin * stride % kWindow];
        sum.real += parts[r].real * root.real - parts[r].imaginary * root.imaginary;
        sum.imaginary += parts[r].real * root.imaginary + parts[r].imaginary * root.real;
      }
      out[bin] = sum;
    }
  }
}

// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic from there.
constexpr double kKneeMels = 15;
double LogStep() { return std::log(6.4) / 27; }

double HertzOf(double mels) {
  return 1000 * (mels < kKneeMels ? mels / kKneeMels : std::exp((mels - kKneeMels) * LogStep()));
}

// A triangle of unit area over some neighbouring bins.
struct Band {
  int first_bin = 0;
  std::vector<double> weights;
};

std::vector<Band> MelBands(int count) {
  constexpr double kBinHertz = double{Audio::kRate} / kWindow;
  const double step = (kKneeMels + std::log(Audio::kRate / 2000.0) / LogStep()) / (count + 1);
  std::vector<Band> bands;
  for (int i = 0; i < count; ++i) {
    const double low = HertzOf(i * step);
    const double peak = HertzOf((i + 1) * step);
    const double high = HertzOf((i + 2) * step);
    Band& band = bands.emplace_back(Band{static_cast<int>(std::ceil(low / kBinHertz))});
    for (int bin = band.first_bin; bin < kBins && bin * kBinHertz < high; ++bin) {
      const double hertz = bin * kBinHertz;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      band.weights.push_back(2 * height / (high - low));
    }
  }
  return bands;
}

}  // namespace

std::vector<float> LogMel(std::span<const float> samples, int bands) {
  static const std::array<Complex, kWindow> kRoots = RootsOfUnity();
  const std::vector<Band> filters = MelBands(bands);
  const std::size_t frames = samples.size() / kMelHop;
  const std::ptrdiff_t last = std::ssize(samples) - 1;

  std::vector<float> loudness(bands * frames);
  std::array<double, kWindow> window{};
  std::array<Complex, kWindow> spectrum;
  for (std::size_t frame = 0; frame < frames; ++frame) {
    // A Hann window centred on the frame. Past either end, the sound is mirrored.
    const auto first = static_cast<std::ptrdiff_t>(frame * kMelHop) - kWindow / 2;
    for (int i = 0; i < kWindow; ++i)
      window[i] = samples[last - std::abs(last - std::abs(first + i))] * (1 - kRoots[i].real) / 2;
    Transform(window.data(), 1, kRoots.data(), spectrum.data());
    for (std::size_t band = 0; band < filters.size(); ++band) {
      const Complex* bin = spectrum.data() + filters[band].first_bin;
      double power = 0;
      for (const double weight : filters[band].weights) {
        power += weight * (bin->real * bin->real + bin->imaginary * bin->imaginary);
        ++bin;
      }
      loudness[band * frames + frame] = static_cast<float>(std::log10(std::max(power, 1e-10)));
    }
  }
  // It hears 80 dB below the loudest, on a scale of about -1 to 1.
  const float floor = std::ranges::max(loudness) - 8;
  for (float& value : loudness) value = (std::max(value, floor) + 4) / 4;
  return loudness;
}

}  // namespace viva
