#include "vision/shots/views.h"

#include <cmath>
#include <numeric>

namespace viva {
namespace {

// What UnexplainedChange gives for unrelated pictures, in which some blocks agree by chance.
constexpr float kChangeOfUnrelated = 190;

// Sums in lanes, which the compiler can vectorise without changing the result.
float MeanGap(const View::Cells& a, const View::Cells& b) {
  constexpr std::size_t kLanes = 8;
  std::array<float, kLanes> sums{};
  for (std::size_t i = 0; i < a.size(); i += kLanes) {
    for (std::size_t k = 0; k < kLanes; ++k) sums[k] += std::abs(a[i + k] - b[i + k]);
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F) / ShotSignal::kCells;
}

float ColourGap(const View& a, const View& b) {
  return (std::abs(a.blue - b.blue) + std::abs(a.red - b.red)) / 2;
}

View ViewOfSignal(const ShotSignal& signal) {
  const bool is_damaged = signal.change == ShotSignal::kNoFrameBefore;
  View view{.cells = signal.Levels(),
            .detail = static_cast<float>(signal.detail) / 64,
            .energy = signal.Energy(),
            .blue = 2.0F * static_cast<float>(signal.blue),
            .red = 2.0F * static_cast<float>(signal.red),
            .change = is_damaged ? 0 : static_cast<float>(signal.change) / kChangeOfUnrelated,
            .is_damaged = is_damaged};
  View::Cells even{};
  view.brightness = MeanGap(view.cells, even);
  even.fill(view.brightness);
  view.contrast = MeanGap(view.cells, even);
  return view;
}

}  // namespace

float ViewDistance(const View& a, const View& b) {
  return MeanGap(a.cells, b.cells) + ColourGap(a, b);
}

float ToneDistance(const View& a, const View& b) {
  const auto sorted = [](View::Cells cells) {
    std::ranges::sort(cells);
    return cells;
  };
  return MeanGap(sorted(a.cells), sorted(b.cells)) + ColourGap(a, b);
}

float LikenessInOtherLight(const View& a, const View& b) {
  // It is the correlation of the steps from each cell to the one on its right. Uneven light changes
  // those little, and bars have none.
  const float least = MeanGap(a.cells, b.cells) / 8;
  const auto has_changed = [&](int cell) {
    return std::abs(a.cells[cell] - b.cells[cell]) >= least;
  };
  double both = 0;
  double of_a = 1;
  double of_b = 1;
  for (int cell = 1; cell < ShotSignal::kCells; ++cell) {
    if (cell % ShotSignal::kColumns == 0 || !(has_changed(cell - 1) || has_changed(cell))) continue;
    const double in_a = a.cells[cell] - a.cells[cell - 1];
    const double in_b = b.cells[cell] - b.cells[cell - 1];
    both += in_a * in_b;
    of_a += in_a * in_a;
    of_b += in_b * in_b;
  }
  return static_cast<float>(both / std::sqrt(of_a * of_b));
}

Views::Views(ShotSignals signals, double fps) : fps_(fps) {
  views_.reserve(signals.size());
  View last = ViewOfSignal(**std::ranges::find_if(signals, &std::optional<ShotSignal>::has_value));
  for (const std::optional<ShotSignal>& signal : signals) {
    View view = signal ? ViewOfSignal(*signal) : last;
    view.step = ViewDistance(last, view);
    if (!signal) {
      view.change = 0;
      view.is_damaged = true;
    }
    last = views_.emplace_back(view);
  }
}

int Views::FramesIn(double seconds, double fps) {
  return static_cast<int>(std::ceil(seconds * std::clamp(fps, 8.0, 120.0)));
}

}  // namespace viva
