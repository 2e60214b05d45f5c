#include "model/speech/log_mel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <numbers>
#include <opencv2/core.hpp>

#include "viva/value.h"

namespace viva {
namespace {

constexpr int kWindow = 400;  // 25 ms.
constexpr int kBins = kWindow / 2 + 1;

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
  std::array<double, kWindow> hann{};
  for (int i = 0; i < kWindow; ++i)
    hann[i] = (1 - std::cos(2 * std::numbers::pi * i / kWindow)) / 2;
  const std::vector<Band> filters = MelBands(bands);
  const std::size_t frames = samples.size() / kMelHop;
  const std::ptrdiff_t last = std::ssize(samples) - 1;

  std::vector<float> loudness(bands * frames);
  std::vector<double> window(kWindow);
  std::vector<std::complex<double>> spectrum;
  for (std::size_t frame = 0; frame < frames; ++frame) {
    // A Hann window centred on the frame. Past either end, the sound is mirrored.
    const auto first = static_cast<std::ptrdiff_t>(frame * kMelHop) - kWindow / 2;
    for (int i = 0; i < kWindow; ++i)
      window[i] = samples[last - std::abs(last - std::abs(first + i))] * hann[i];
    cv::dft(window, spectrum, cv::DFT_COMPLEX_OUTPUT);
    for (std::size_t band = 0; band < filters.size(); ++band) {
      const std::complex<double>* bin = spectrum.data() + filters[band].first_bin;
      double power = 0;
      for (const double weight : filters[band].weights) power += weight * std::norm(*bin++);
      loudness[band * frames + frame] = static_cast<float>(std::log10(std::max(power, 1e-10)));
    }
  }
  // Whisper takes the 80 dB below the loudest value, on a scale of about -1 to 1.
  const float floor = std::ranges::max(loudness) - 8;
  for (float& value : loudness) value = (std::max(value, floor) + 4) / 4;
  return loudness;
}

}  // namespace viva
