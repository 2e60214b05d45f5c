#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "stats/estimation.h"
#include "stats/limit_sampler.h"
#include "stats/population.h"
#include "stats/random.h"
#include "stats/selection.h"
#include "stats/stretches/stretch_selection.h"

namespace viva {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kNoBudget = std::numeric_limits<std::size_t>::max();
constexpr std::uint32_t kManyRows = 300'000;
constexpr int kSeeds = 100;
constexpr int kMostFailures = 10;

struct World {
  explicit World(std::uint32_t size) : population{size, {0}}, hits(size) {}

  std::uint32_t size() const { return population.size; }
  double Total() const { return std::accumulate(hits.begin(), hits.end(), 0.0); }

  // The proxy is `signal` plus bell-shaped noise with that deviation.
  World& AddProxy(const std::function<double(std::uint32_t)>& signal, double noise) {
    ProxyScore& proxy = population.proxies.emplace_back();
    Random random(population.proxies.size() + 1000);
    for (std::uint32_t row = 0; row < size(); ++row) {
      const double sum = random.Fraction() + random.Fraction() + random.Fraction();
      proxy.values.push_back(signal(row) + noise * (2 * sum - 3));
    }
    return *this;
  }
  World& AddProxy(double signal, double noise) {
    return AddProxy([&](std::uint32_t row) { return signal * hits[row]; }, noise);
  }

  Population population;
  std::vector<std::uint8_t> hits;
  RowNumbers cached;
};

// One event at a random place in each of so many equal parts. They are `length` long on average.
World Events(std::uint32_t size, std::uint32_t events, std::uint32_t length) {
  World world(size);
  Random random(2000);
  const std::uint32_t part = size / events;
  for (std::uint32_t event = 0; event < events; ++event) {
    const std::uint32_t rows = (length + 1) / 2 + random.Below(length);
    std::fill_n(&world.hits[event * part + random.Below(part - rows)], rows, 1);
  }
  return world;
}

enum class Trap : std::uint8_t { kNoise, kInverted, kBlindSpot, kPeriodic, kNoHits, kCachedHits };

World Hostile(Trap trap) {
  World world = Events(1500, 10, 24);
  switch (trap) {
    case Trap::kNoise: return world.AddProxy(0, 1);
    case Trap::kInverted:
      world.AddProxy(-1, 0.3).population.proxies[0].trusted = true;
      return world;
    case Trap::kBlindSpot:
      world.AddProxy(1, 0.1);
      for (std::uint32_t row = 7; row < world.size(); row += 21) world.hits[row] = 1;
      return world;
    case Trap::kPeriodic:
      for (std::uint32_t row = 0; row < world.size(); ++row) world.hits[row] = row % 16 < 3;
      return world;
    case Trap::kNoHits: return World(world.size()).AddProxy(0, 1);
    case Trap::kCachedHits:
      for (std::uint32_t row = 0; row < world.size() / 2; ++row) {
        if (world.hits[row]) world.cached.push_back(row);
      }
      return world;
  }
  return world;
}

auto Traps() {
  return Catch::Generators::values({Trap::kNoise, Trap::kInverted, Trap::kBlindSpot,
                                    Trap::kPeriodic, Trap::kNoHits, Trap::kCachedHits});
}

using Contributions = std::vector<Estimation::Contribution>;
using Model = std::function<void(std::uint32_t row, Contributions&)>;

Model HitsOf(const World& world) {
  return [&](std::uint32_t row, Contributions& out) {
    out.push_back({.row = row, .sum = static_cast<double>(world.hits[row]), .count = 1});
  };
}

// These return the number of calls.
std::size_t Run(Estimation& estimation, const World& world, const Model& model,
                std::size_t budget = kNoBudget, std::size_t batch = 16) {
  const auto evaluate = [&](const RowNumbers& rows) {
    Contributions contributions;
    for (const std::uint32_t row : rows) model(row, contributions);
    return contributions;
  };
  estimation.Know(world.cached, evaluate(world.cached));
  std::size_t calls = 0;
  for (RowNumbers rows; calls < budget && !(rows = estimation.Propose(batch)).empty();) {
    rows.resize(std::min(rows.size(), budget - calls));
    estimation.Observe(rows.size(), evaluate(rows));
    calls += rows.size();
  }
  return calls;
}

std::size_t Run(Selection& selection, const World& world, std::size_t budget = kNoBudget,
                std::size_t batch = 16) {
  selection.Know(world.cached, std::vector<std::uint8_t>(world.cached.size(), 1));
  std::size_t calls = 0;
  for (RowNumbers rows; calls < budget && !(rows = selection.Propose(batch)).empty();) {
    rows.resize(std::min(rows.size(), budget - calls));
    std::vector<std::uint8_t> hits;
    for (const std::uint32_t row : rows) hits.push_back(world.hits[row]);
    selection.Observe(hits);
    calls += rows.size();
  }
  return calls;
}

// The rows proposed until so many runs are found, each of which is then grown.
RowNumbers SampleMore(const World& world, int runs, std::size_t batch, RowNumbers cheap = {}) {
  LimitSampler sampler(world.population, std::move(cheap), 1);
  std::vector<bool> is_grown(world.size());
  RowNumbers probes;
  for (RowNumbers rows; runs > 0 && !(rows = sampler.Propose(batch)).empty();) {
    for (const std::uint32_t row : rows) {
      probes.push_back(row);
      sampler.Know(row, world.hits[row]);
      if (!world.hits[row] || is_grown[row]) continue;
      --runs;
      for (const int side : {-1, 1}) {
        for (std::uint32_t next = row + side; next < world.size(); next += side) {
          sampler.Know(next, world.hits[next]);
          is_grown[next] = true;
          if (!world.hits[next]) break;
        }
      }
    }
  }
  return probes;
}

bool Covers(const Estimation::Estimate& estimate, double truth) {
  return estimate.low <= truth + 1e-9 && truth - 1e-9 <= estimate.high;
}

struct Quality {
  double recall;
  double precision;
};

Quality QualityOf(const Selection& selection, const World& world) {
  const RowNumbers rows = selection.Selected();
  const double hits = std::ranges::count_if(rows, [&](auto row) { return world.hits[row]; });
  return {world.Total() > 0 ? hits / world.Total() : 1, rows.empty() ? 1 : hits / rows.size()};
}

std::unique_ptr<Selection> SelectForPrecision(const Population& population, double precision,
                                              double confidence, std::uint64_t seed) {
  return SelectStretches(population, {precision, {}, confidence, {}, true, seed});
}

constexpr Estimation::Measure kShare{.is_average = true, .range = Bounds{0, 1}};
constexpr Estimation::Measure kCount{.range = Bounds{0, 1}};

TEST_CASE("An estimate keeps its guarantee, whatever the proxies and whenever it stops") {
  const Trap trap = GENERATE(Traps());
  const std::size_t budget = GENERATE(kNoBudget, std::size_t{70});
  CAPTURE(trap, budget);
  const World world = Hostile(trap);
  int failures = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Estimation estimation(
        world.population,
        {.measures = {kCount}, .absolute_error = 20, .relative_error = 0.4, .seed = seed});
    Run(estimation, world, HitsOf(world), budget);
    const Estimation::Estimate estimate = estimation.Of(0, 0, 0);
    if (!Covers(estimate, world.Total())) {
      ++failures;
    } else if (budget == kNoBudget) {
      REQUIRE(estimation.IsDone());
      REQUIRE(std::abs(*estimate.value - world.Total()) <=
              std::max(20.0, 0.4 * world.Total()) + 1e-9);
    }
  }
  CHECK(failures <= kMostFailures);
}

TEST_CASE("Averages over a costly filter hold together, across strata and discovered groups") {
  const World world = Events(3000, 30, 50);
  const auto group_of = [](std::uint32_t row) { return row % 3 * 100; };
  const auto value_of = [](std::uint32_t row) { return 1000.0 + (row * row % 7 < 2 + row % 3); };
  const Model model = [&](std::uint32_t row, Contributions& out) {
    if (world.hits[row]) out.push_back({row, group_of(row), 0, value_of(row), 1});
  };
  Estimation::Options options{
      .measures = {{true, Bounds{1000, 1001}}}, .discovers_groups = true, .expected_draws = 500};
  double sums[2][3] = {};
  double counts[2][3] = {};
  for (std::uint32_t row = 0; row < world.size(); ++row) {
    options.strata.push_back(row % 2);
    sums[row % 2][row % 3] += world.hits[row] * value_of(row);
    counts[row % 2][row % 3] += world.hits[row];
  }
  int failures = 0;
  double mean_width = 0;
  for (; options.seed < kSeeds; ++options.seed) {
    Estimation estimation(world.population, options);
    Run(estimation, world, model, 500, 32);
    bool holds = true;
    for (std::uint32_t i = 0; i < 6; ++i) {
      const Estimation::Estimate estimate = estimation.Of(i % 2, group_of(i), 0);
      holds &= Covers(estimate, sums[i % 2][i % 3] / counts[i % 2][i % 3]);
      mean_width += (estimate.high - estimate.low) / 6 / kSeeds;
    }
    failures += !holds;
  }
  CHECK(failures <= kMostFailures);
  CHECK(mean_width < 0.75);
}

TEST_CASE("An estimate without a range holds for skewed values, and distrusts zeros") {
  const World world(4000);
  const auto value_of = [](std::uint32_t row) { return -std::log(Random(row).Fraction()); };
  double total = 0;
  for (std::uint32_t row = 0; row < world.size(); ++row) total += value_of(row);
  int failures = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Estimation estimation(world.population,
                          {.measures = {{}}, .relative_error = 0.2, .seed = seed});
    const Model model = [&](auto row, auto& out) { out.push_back({row, 0, 0, value_of(row), 1}); };
    REQUIRE(Run(estimation, world, model) < 1000);
    failures += !Covers(estimation.Of(0, 0, 0), total);
  }
  CHECK(failures <= kMostFailures);

  Estimation zeros(world.population, {.measures = {{}}, .absolute_error = 100});
  Run(zeros, world, HitsOf(world), 1000);
  CHECK(zeros.Of(0, 0, 0).high == kInfinity);
}

TEST_CASE("A sample without a hit is estimated to have none") {
  const World world(10'000);
  Estimation estimation(world.population, {.measures = {kCount}, .absolute_error = 200});
  CHECK(Run(estimation, world, HitsOf(world)) < 400);
  CHECK(estimation.Of(0, 0, 0).value == 0);
}

TEST_CASE("A small budget leaves every stratum with an estimate") {
  const World world = Events(5000, 10, 100);
  Estimation::Options options{.measures = {kShare}, .expected_draws = 100};
  for (std::uint32_t row = 0; row < world.size(); ++row) options.strata.push_back(row / 50);
  Estimation estimation(world.population, options);
  Run(estimation, world, HitsOf(world), 100, 1000);
  for (std::uint32_t stratum = 0; stratum < 100; ++stratum)
    CHECK(estimation.Of(stratum, 0, 0).value);
}

TEST_CASE("Without an error, an estimate ends exact") {
  World world = Events(2000, 5, 50);
  world.AddProxy(1, 0.3);
  Estimation estimation(world.population, {.measures = {kCount}});
  CHECK(Run(estimation, world, HitsOf(world)) == world.size());
  const auto [value, low, high] = estimation.Of(0, 0, 0);
  CHECK((value == world.Total() && low == value && high == value));
}

TEST_CASE("An average takes few calls, and fewer with a good proxy") {
  World world = Events(kManyRows, 600, 150);
  const auto calls = [&] {
    Estimation estimation(world.population, {.measures = {kShare}, .absolute_error = 0.02});
    return Run(estimation, world, HitsOf(world));
  };
  CHECK(calls() < kManyRows / 80);
  world.AddProxy(0, 1);
  CHECK(calls() < kManyRows / 80);
  world.AddProxy(1, std::sqrt(0.21 / 9));
  CHECK(calls() < kManyRows / 350);
}

TEST_CASE("Recall keeps its guarantee, whatever the proxies and whenever it stops") {
  const Trap trap = GENERATE(Traps());
  const auto [recall, budget] =
      GENERATE(std::pair(0.9, kNoBudget), std::pair(1.0, std::size_t{400}));
  CAPTURE(trap, recall);
  const World world = Hostile(trap);
  int failures = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const auto selection = SelectForRecall(world.population, recall, 0.95, seed);
    Run(*selection, world, budget);
    const Quality quality = QualityOf(*selection, world);
    REQUIRE(quality.precision == 1);
    if (budget == kNoBudget) REQUIRE((selection->IsDone() && selection->Bound() >= recall));
    failures += quality.recall < selection->Bound();
  }
  CHECK(failures <= kMostFailures);
}

TEST_CASE("Recall takes few calls, and returns whole runs") {
  const auto [hidden, saving] = GENERATE(std::pair(0U, 35), std::pair(8U, 20));
  const std::size_t batch = GENERATE(2, 16);
  World world = Events(kManyRows, 40, 150);
  const std::uint32_t first_seen = kManyRows / 40 * hidden;
  world.AddProxy([&](std::uint32_t row) { return row >= first_seen && world.hits[row]; }, 0.2);
  const auto selection = SelectForRecall(world.population, 0.9, 0.95, 1);
  CHECK(Run(*selection, world, kNoBudget, batch) * saving < kManyRows);
  for (const std::uint32_t row : selection->Selected()) world.hits[row] = 2;
  const auto is_cut = [](int a, int b) { return a + b == 3; };
  CHECK(std::ranges::adjacent_find(world.hits, is_cut) == world.hits.end());
}

TEST_CASE("Precision keeps its guarantee, whatever the proxies and whenever it stops") {
  const Trap trap = GENERATE(Traps());
  const std::size_t budget = GENERATE(kNoBudget, std::size_t{200});
  CAPTURE(trap, budget);
  const World world = Hostile(trap);
  int failures = 0;
  for (std::uint64_t seed = 0; seed < kSeeds / 2; ++seed) {
    const auto selection = SelectForPrecision(world.population, 0.9, 0.95, seed);
    Run(*selection, world, budget);
    failures += QualityOf(*selection, world).precision < 0.9;
  }
  CHECK(failures <= kMostFailures / 2);
}

TEST_CASE("Precision is not taken on trust from a proxy that is right at its very top") {
  // A search by the proxy meets only hits, though a third of the rows that score high are misses.
  World world(4000);
  const auto score = [](std::uint32_t row) { return Random(row).Fraction(); };
  for (std::uint32_t row = 0; row < world.size(); ++row)
    world.hits[row] = score(row) > 0.95 || (score(row) > 0.5 && row % 3 > 0);
  world.AddProxy(score, 0);
  int failures = 0;
  for (std::uint64_t seed = 0; seed < kSeeds / 2; ++seed) {
    const auto selection = SelectForPrecision(world.population, 0.8, 0.95, seed);
    Run(*selection, world, 600);
    failures += QualityOf(*selection, world).precision < 0.8;
  }
  CHECK(failures <= kMostFailures / 2);
}

TEST_CASE("Precision returns most hits without testing them") {
  World world = Events(30'000, 20, 400);
  if (GENERATE(false, true)) world.AddProxy(1, 0.2);
  const auto selection = SelectForPrecision(world.population, 0.9, 0.95, 1);
  CHECK(Run(*selection, world) < world.Total() / 2);
  const auto [recall, precision] = QualityOf(*selection, world);
  CHECK(recall > 0.9);
  CHECK(precision > 0.9);
}

TEST_CASE("A limit sampler finds runs in few tests") {
  World world = Events(kManyRows, 40, 150);
  const std::size_t batch = GENERATE(2, 16);
  const std::size_t blind = SampleMore(world, 10, batch).size();
  CHECK(blind < 1000);
  world.AddProxy(-1, 0.2);
  CHECK(SampleMore(world, 10, batch).size() < blind * 2 / 3);
  world.AddProxy([&](std::uint32_t row) { return world.hits[row] * row; }, 0);
  world.population.proxies.back().trusted = true;
  CHECK(SampleMore(world, 10, batch).size() <= 16);
}

TEST_CASE("A limit sampler tries harder where it has found runs") {
  World world(kManyRows);
  const World busy = Events(kManyRows / 16, 30, 50);
  std::ranges::copy(busy.hits, world.hits.begin());
  const RowNumbers probes = SampleMore(world, 20, 4);
  const std::size_t there =
      std::ranges::count_if(probes, [&](auto row) { return row < busy.size(); });
  CHECK(there > probes.size() / 4);
}

TEST_CASE("A limit sampler starts with the cheap rows, and ends with every row once") {
  World world(10'007);
  world.AddProxy(0, 1);
  RowNumbers cheap;
  for (std::uint32_t row = 0; row < world.size(); row += 50) cheap.push_back(row);
  RowNumbers probes = SampleMore(world, 1, 7, cheap);
  CHECK(std::all_of(probes.begin(), probes.begin() + 150, [](auto row) { return row % 50 == 0; }));
  std::ranges::sort(probes);
  CHECK(probes.size() == world.size());
  CHECK(std::ranges::adjacent_find(probes) == probes.end());
}

TEST_CASE("Proxies are rated by what they explain out of sample") {
  World world = Events(1000, 100, 3);
  world.AddProxy(-1, 0.1).AddProxy(0, 1).AddProxy(0, 0).AddProxy(1, 0.1);
  for (float& value : world.population.proxies[3].values) value = std::exp(40 * value);
  Random random(0);
  for (const double signal : {0.0, 0.5}) {
    ProxyScore& vectors = world.population.proxies.emplace_back(ProxyScore{.width = 100});
    for (std::uint32_t i = 0; i < world.size() * 100; ++i)
      vectors.values.push_back(random.Fraction() + (i % 10 == 0) * signal * world.hits[i / 100]);
  }
  RowNumbers rows(world.size());
  std::iota(rows.begin(), rows.end(), 0);
  const std::vector<double> ratings = RateProxies(
      world.population, rows, std::vector<double>(world.hits.begin(), world.hits.end()));
  for (const int good : {0, 3, 5}) CHECK(ratings[good] > 0.8);
  for (const int useless : {1, 2, 4}) CHECK(ratings[useless] < 0.02);
  CHECK(std::isnan(RateProxies(world.population, rows, std::vector<double>(rows.size()))[0]));
}

TEST_CASE("The samplers come to an end on odd input") {
  World world(GENERATE(0, 1, 2, 500));
  const double odd = GENERATE(0.0, kNan, kInfinity, -1e308);
  CAPTURE(world.size(), odd);
  const std::uint32_t period = GENERATE(1, 3);
  for (std::uint32_t row = 0; row < world.size(); ++row) world.hits[row] = row % period == 0;
  const auto value_of = [&](std::uint32_t row) { return row % 5 == 0 ? odd : world.hits[row]; };
  world.AddProxy(value_of, 0);
  world.AddProxy(kNan, 0);

  for (const Estimation::Measure& measure :
       {kShare, kCount, {}, {true}, {true, Bounds{1, 1}}, {false, Bounds{0, kInfinity}}}) {
    Estimation estimation(world.population, {.measures = {measure}, .relative_error = 0.1});
    const Model model = [&](auto row, auto& out) { out.push_back({row, 0, 0, value_of(row), 1}); };
    CHECK(Run(estimation, world, model) <= world.size());
    CHECK(estimation.IsDone());
  }
  for (const auto select : {SelectForRecall, SelectForPrecision}) {
    for (const double target : {0.0, 0.9, 1.0}) {
      const auto selection = select(world.population, target, 0.95, 0);
      CHECK(Run(*selection, world) <= world.size());
      CHECK(selection->IsDone());
      const bool is_recall = select == SelectForRecall;
      CHECK((is_recall ? selection->Bound() : QualityOf(*selection, world).precision) >= target);
    }
  }
  CHECK(SampleMore(world, 1000, 3).size() <= world.size());
}

}  // namespace
}  // namespace viva
