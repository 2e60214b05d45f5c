#include "stats/cluster_estimation.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace viva {
namespace {

// A day of blocks of 100 rows, of which a screen looks at 20.
struct Traffic {
  const char* name = "";
  double busy = 0.16;     // The share of the blocks that hold events.
  double invisible = 0;   // The share of those that look idle.
  double brief = 1;       // The chance that a screen finds one of the invisible.
  bool restless = false;  // No block looks idle, and the scores tell nothing.
  double bursts = 0;      // The share of the busy blocks that hold 15 events.
  std::uint32_t groups = 1;
  double absolute_error = 0;
  bool is_average = false;
  double trucks = 0;     // If set, the average is the share of these among the events.
  double most_cost = 1;  // Of a sample on average, as a share of all rows.
};

struct TrafficBlock {
  double events = 0;
  double speeds = 0;  // Summed.
  double chance = 0.1;
};

struct SampledTraffic {
  bool is_wrong = false;
  bool is_too_wide = false;
  double cost = 0;
};

SampledTraffic SampleTraffic(const Traffic& traffic, std::uint64_t seed) {
  constexpr std::uint32_t kBlocks = 4320;
  Random random(seed);
  std::vector<TrafficBlock> blocks(kBlocks);
  std::vector<float> scores(kBlocks);
  std::vector<TrafficBlock> truths(traffic.groups);
  const auto group_of = [&](std::uint32_t block) { return block * traffic.groups / kBlocks; };
  for (std::uint32_t i = 0; i < kBlocks; ++i) {
    TrafficBlock& block = blocks[i];
    if (random.Fraction() < traffic.busy) {
      block.events = random.Fraction() < traffic.bursts ? 15 : 1 + (random.Below(3) == 0);
      block.speeds = block.events * (5 + 20 * random.Fraction());
      if (traffic.trucks > 0) block.speeds = random.Fraction() < traffic.trucks;
      const bool is_invisible = random.Fraction() < traffic.invisible;
      block.chance = is_invisible ? traffic.brief : 1;
      scores[i] = is_invisible ? 0 : static_cast<float>(1 + block.events * random.Fraction());
    } else if (random.Fraction() < traffic.busy / 3) {
      block.chance = 1;  // A thing is in view, and crosses in the next block.
      scores[i] = static_cast<float>(1.5 * random.Fraction());
    }
    if (traffic.restless) scores[i] = static_cast<float>(1 + random.Fraction());
    truths[group_of(i)].events += block.events;
    truths[group_of(i)].speeds += block.speeds;
  }

  ClusterEstimation estimation(scores, std::vector<bool>(kBlocks),
                               {.is_average = {traffic.is_average},
                                .has_groups = traffic.groups > 1,
                                .absolute_error = traffic.absolute_error,
                                .relative_error = 0.1,
                                .seed = random.Next()});
  std::vector<double> costs(kBlocks);
  for (auto round = estimation.Propose(); !round.clusters.empty(); round = estimation.Propose()) {
    std::vector<ClusterEstimation::Outcome> outcomes;
    std::vector<ClusterEstimation::Contribution> contributions;
    for (const std::uint32_t i : round.clusters) {
      const TrafficBlock& block = blocks[i];
      const double chance = round.may_screen ? block.chance : 1;
      const bool is_tracked = random.Fraction() < chance;
      costs[i] = !is_tracked ? 20 : block.chance > 0.1 ? 170 : 100;
      outcomes.push_back({is_tracked ? chance : 0, costs[i]});
      if (is_tracked && block.events > 0)
        contributions.push_back(
            {i, group_of(i), 0, traffic.is_average ? block.speeds : block.events, block.events});
    }
    estimation.Observe(outcomes, contributions);
  }

  SampledTraffic sampled;
  for (const double cost : costs) sampled.cost += cost / (100 * kBlocks);
  for (std::uint32_t group = 0; group < traffic.groups; ++group) {
    const auto [value, low, high] = estimation.Of(group, 0);
    const double truth =
        traffic.is_average ? truths[group].speeds / truths[group].events : truths[group].events;
    sampled.is_wrong |= truth < low - 1e-9 || truth > high + 1e-9;
    const double error = std::max(traffic.absolute_error, 0.1 * low) + 1e-9;
    sampled.is_too_wide |= value.value_or(0) - low > error;
    sampled.is_too_wide |= high - value.value_or(0) > std::max(error, 0.1 * high + 1e-9);
  }
  return sampled;
}

TEST_CASE("Estimates from clusters fail in at most one seed of ten") {
  const Traffic traffic = GENERATE(
      Traffic{.name = "plain", .most_cost = 0.1},
      Traffic{.name = "a fifth invisible", .invisible = 0.2},
      Traffic{.name = "a tenth invisible and brief", .invisible = 0.1, .brief = 0.3},
      Traffic{.name = "a fifth invisible and brief", .invisible = 0.2, .brief = 0.3},
      Traffic{.name = "restless", .restless = true},
      Traffic{.name = "bursts", .restless = true, .bursts = 0.01},
      Traffic{.name = "rare", .busy = 0.004, .invisible = 0.5, .absolute_error = 10},
      Traffic{.name = "empty", .busy = 0, .absolute_error = 50},
      Traffic{.name = "dense", .busy = 0.95},
      Traffic{.name = "average", .invisible = 0.2, .is_average = true},
      Traffic{.name = "a rare kind", .absolute_error = 0.02, .is_average = true, .trucks = 0.05},
      Traffic{.name = "a common kind", .absolute_error = 0.02, .is_average = true, .trucks = 0.95},
      Traffic{.name = "by hour", .invisible = 0.1, .groups = 24, .absolute_error = 5});
  constexpr int kSeeds = 200;
  int wrong = 0;
  int too_wide = 0;
  double cost = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const SampledTraffic sampled = SampleTraffic(traffic, seed);
    wrong += sampled.is_wrong;
    too_wide += sampled.is_too_wide;
    cost += sampled.cost / kSeeds;
  }
  CAPTURE(traffic.name);
  CHECK(wrong <= 20);
  CHECK(too_wide == 0);
  CHECK(cost <= traffic.most_cost);
}

}  // namespace
}  // namespace viva
