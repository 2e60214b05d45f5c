#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "stats/random.h"
#include "stats/stretches/exposure_bound.h"
#include "stats/stretches/stretch_selection.h"

namespace viva {
namespace {

// A fixed camera's rows: what the model says of each, and how busy it looks.
struct Recording {
  // Events of 20 to 90 rows fill a twentieth of the rows. The proxy's edges are two rows off.
  explicit Recording(std::uint32_t size) : population{size, {0}}, hits(size) {
    std::vector<float>& busy = population.proxies.emplace_back().values;
    population.proxies[0].trusted = true;
    busy.resize(size);
    Random random(size);
    for (std::uint32_t part = 0; part + 1100 <= size; part += 1100) {
      const std::uint32_t begin = part + 10 + random.Below(980);
      const std::uint32_t end = begin + 20 + random.Below(70);
      events.emplace_back(begin, end);
      std::fill(&hits[begin], &hits[end], 1);
      for (std::uint32_t row = begin - 2 + random.Below(4); row < end + 2 - begin % 4; ++row)
        busy[row] = static_cast<float>(1 + random.Fraction());
    }
  }

  std::vector<float>& busy() { return population.proxies[0].values; }
  WindowRule Rule(double min_duration, double gap) const {
    WindowRule rule{.starts = population.starts, .gap = gap, .min_duration = min_duration};
    for (std::uint32_t row = 0; row < population.size; ++row) {
      rule.begins.push_back(row);
      rule.ends.push_back(row + 1);
    }
    return rule;
  }

  Population population;
  RowMask hits;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> events;
};

struct Vouched {
  std::size_t calls = 0;
  std::size_t rounds = 0;
  RowMask rows;
  double precision = 1;
  double recall = 1;
  double bound = 0;
};

Vouched Vouch(const Recording& recording, const StretchOptions& options,
              std::size_t budget = std::numeric_limits<std::size_t>::max()) {
  const std::unique_ptr<Selection> selection = SelectStretches(recording.population, options);
  Vouched out{.rows = RowMask(recording.hits.size())};
  for (RowNumbers rows; out.calls < budget && !(rows = selection->Propose(4)).empty();) {
    rows.resize(std::min(rows.size(), budget - out.calls));
    std::vector<std::uint8_t> hits;
    for (const std::uint32_t row : rows) hits.push_back(recording.hits[row]);
    selection->Observe(hits);
    out.calls += rows.size();
    ++out.rounds;
  }
  const RowNumbers selected = selection->Selected();
  double right = 0;
  for (const std::uint32_t row : selected) {
    out.rows[row] = 1;
    right += recording.hits[row];
  }
  if (!selected.empty()) out.precision = right / selected.size();
  if (const auto all = std::ranges::count(recording.hits, 1)) out.recall = right / all;
  out.bound = selection->Bound();
  return out;
}

StretchOptions BothAtNinety(std::uint64_t seed) {
  return {.precision = 0.9, .recall = 0.9, .confidence = 0.95, .seed = seed};
}

TEST_CASE("An exposure bound fails about as often as its risk, for a set chosen by its draws") {
  using enum ExposureBound::Role;
  constexpr std::uint32_t kRows = 1000;
  constexpr int kTrials = 300;
  int failures = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    Random random(seed);
    ExposureBound bound(kRows, 0.2);
    std::vector<ExposureBound::Role> roles(kRows, kCounted);
    std::vector<float> stakes(kRows, 0.9F);
    const auto is_marked = [](std::uint32_t row) { return row % 20 == 7; };
    bool has_failed = false;
    for (int round = 1; round <= 12; ++round) {
      for (const std::uint32_t row : bound.Draw(stakes, 0.006 * round, kRows, random)) {
        roles[row] = is_marked(row) ? kMarked : kUnmarked;
        stakes[row] = 0;
        // The set leaves out what lies beside a mark, which is then drawn at another stake.
        if (!is_marked(row) || roles[row + 1] != kCounted) continue;
        roles[row + 1] = kOther;
        stakes[row + 1] = 0.2F;
      }
      bound.Settle();
      const auto unseen = kRows / 20 - std::ranges::count(roles, kMarked);
      has_failed |= bound.Most(roles) < static_cast<double>(unseen);
    }
    failures += has_failed;
  }
  CHECK(failures <= 0.25 * kTrials);
  CHECK(failures >= 0.08 * kTrials);
}

TEST_CASE("Recall and precision hold together where the proxy's stretches fall just short") {
  const auto [wrong, hidden] = GENERATE(std::pair(0.11, 0.0), std::pair(0.0, 0.042));
  const std::size_t budget = GENERATE(300, 3000);
  CAPTURE(wrong, hidden, budget);
  Recording recording(2400);
  Random random(1);
  for (std::uint32_t row = 0; row < recording.hits.size(); ++row) {
    const bool is_busy = row % 400 < 100;
    recording.busy()[row] = is_busy;
    recording.hits[row] = random.Fraction() < (is_busy ? 1 - wrong : hidden);
  }
  int failures = 0;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    StretchOptions options = BothAtNinety(seed);
    options.may_stop_early = budget < recording.hits.size();
    const Vouched vouched = Vouch(recording, options, budget);
    REQUIRE((options.may_stop_early || vouched.bound >= 0.9));
    failures += vouched.precision < 0.9 || vouched.recall < vouched.bound;
  }
  CHECK(failures <= 3);
}

TEST_CASE("The calls for recall and precision hardly grow with the footage") {
  const std::uint32_t rows = GENERATE(14'400, 172'800);
  const float sign = GENERATE(1.0F, -1.0F);
  Recording recording(rows);
  for (float& score : recording.busy()) score *= sign;
  const Vouched vouched = Vouch(recording, BothAtNinety(1));
  CHECK(vouched.calls < 1728);
  CHECK(vouched.rounds < 40);
  CHECK(std::min(vouched.recall, vouched.precision) >= 0.9);
}

TEST_CASE("Stretches are found where the proxy misleads, for less than confirming them") {
  enum Flaw : std::uint8_t { kBlind, kBusyWithOthers, kUseless, kManyVideos };
  const Flaw flaw = GENERATE(kBlind, kBusyWithOthers, kUseless, kManyVideos);
  CAPTURE(flaw);
  Recording recording(66'000);
  for (std::size_t i = 0; i < recording.events.size(); ++i) {
    const auto [begin, end] = recording.events[i];
    if (flaw == kBlind && i % 5 == 0)
      std::fill(&recording.busy()[begin - 2], &recording.busy()[end + 2], 0);
    if (flaw == kBusyWithOthers && i % 3 == 0)
      std::fill(&recording.hits[begin], &recording.hits[end], 0);
  }
  if (flaw == kUseless) std::ranges::reverse(recording.busy());
  for (std::uint32_t row = 60; flaw == kManyVideos && row < recording.hits.size(); row += 60)
    recording.population.starts.push_back(row);
  const Vouched vouched = Vouch(recording, BothAtNinety(1));
  CHECK(std::min(vouched.recall, vouched.precision) >= 0.9);
  CHECK(vouched.calls < (flaw == kBlind || flaw == kUseless ? 5500U : 2500U));
}

TEST_CASE("A recall of 1 selects every long window whole, and no short event") {
  const double gap = GENERATE(0, 2);
  Recording recording(33'000);
  for (std::size_t i = 0; i < recording.events.size(); i += 2)
    recording.hits[recording.events[i].first + 15] = 0;
  StretchOptions options = BothAtNinety(1);
  options.recall = 1;
  options.windows = recording.Rule(40, gap);
  const Vouched vouched = Vouch(recording, options);
  CHECK((vouched.precision >= 0.9 && vouched.bound == 1));
  for (std::size_t i = 0; i < recording.events.size(); ++i) {
    const auto [begin, end] = recording.events[i];
    const std::uint32_t first = gap == 0 && i % 2 == 0 ? begin + 16 : begin;
    for (std::uint32_t row = first; end - first >= 40 && row < end; ++row)
      REQUIRE(vouched.rows[row] >= recording.hits[row]);
    if (end - begin < 40) CHECK(std::count(&vouched.rows[begin], &vouched.rows[end], 1) == 0);
  }
  CHECK(vouched.calls < (gap + 1) * (33'000 / 40.0 + 400));
}

TEST_CASE("Recall and precision come to an end on odd tables") {
  const std::uint32_t size = GENERATE(0, 1, 2, 300);
  const std::uint32_t period = GENERATE(1, 3, 1000);
  const double min_duration = GENERATE(0, 5, 1e9);
  const double recall = GENERATE(0.01, 0.9, 1.0);
  if (recall == 1 && min_duration == 0) return;
  CAPTURE(size, period, min_duration, recall);
  Recording recording(size);
  for (std::uint32_t row = 0; row < size; ++row) {
    recording.hits[row] = row % period == period - 1;
    recording.busy()[row] = row % 2 == 0 ? std::numeric_limits<float>::quiet_NaN() : 1e38F;
  }
  StretchOptions options = BothAtNinety(1);
  options.recall = recall;
  if (min_duration > 0) options.windows = recording.Rule(min_duration, 1);
  const Vouched vouched = Vouch(recording, options);
  CHECK(vouched.calls <= size);
  CHECK((vouched.bound >= recall && vouched.precision >= 0.9));
}

}  // namespace
}  // namespace viva
