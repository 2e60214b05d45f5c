#include "vision/tracking/joining.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "core/interrupt.h"
#include "vision/assignment.h"
#include "vision/tracking/link_costs.h"
#include "vision/tracking/nearest.h"

namespace viva {
namespace {

// A tail is weighed against so many heads of each look, and so many in all.
constexpr std::size_t kHeadsOfLook = 6;
constexpr std::size_t kHeadsOfTail = 48;
// A link is clear if it costs no more than this, and every rival costs that much more.
constexpr double kClearLinkCost = 6;
constexpr double kClearLead = 3;
constexpr int kClearRounds = 3;
constexpr std::array kGapSeconds = {0.5, 1.5, std::numeric_limits<double>::infinity()};

using NextChains = std::vector<std::optional<std::size_t>>;

struct PossibleLinks {
  struct Link {
    std::size_t head = 0;
    double cost = 0;
  };

  std::vector<double> ending_costs;
  std::vector<double> starting_costs;
  std::vector<std::vector<Link>> of_tail;
};

// The links to the next look, and to those within `seconds`.
PossibleLinks FindLinks(std::span<const SightingChain> chains, double seconds,
                        const TrackingScene& scene) {
  PossibleLinks links;
  std::vector<ChainEnd> heads;
  std::vector<std::vector<NearestPoints::Entry>> starts(scene.views.size());
  std::vector<bool> is_faint;
  InterruptCounter count_step;
  for (const SightingChain& chain : chains) {
    count_step();
    // Stray weak boxes are so many that some would always seem to bridge a long gap.
    is_faint.push_back(seconds > kGapSeconds.front() && chain.size() < 3 &&
                       std::ranges::none_of(chain, &BoxSighting::is_confident));
    if (!is_faint.back())
      starts[chain.front()->look].push_back({chain.front()->centre(), heads.size()});
    heads.push_back(HeadOf(chain));
    links.starting_costs.push_back(StartingCost(heads.back(), scene));
  }
  const std::vector<NearestPoints> nearest(starts.begin(), starts.end());

  links.of_tail.resize(chains.size());
  for (std::size_t i = 0; i < chains.size(); ++i) {
    count_step();
    const ChainEnd tail = TailOf(chains[i]);
    links.ending_costs.push_back(EndingCost(tail, scene));
    if (is_faint[i]) continue;
    const std::size_t from = tail.last->look;
    std::size_t weighed = 0;
    for (std::size_t to = from + 1; weighed < kHeadsOfTail && IsWithinGap(from, to, scene); ++to) {
      const double gap = scene.views[to].time - tail.last->time;
      if (to > from + 1 && gap > seconds) break;
      if (starts[to].empty()) continue;
      const Point expected = PointOf(tail.motion.Expected(gap), {0.5, 0.5});
      for (const std::size_t head : nearest[to].Near(expected, kHeadsOfLook)) {
        ++weighed;
        if (const std::optional<double> cost = LinkCost(tail, heads[head], scene))
          links.of_tail[i].push_back({head, *cost});
      }
    }
  }
  return links;
}

NextChains ClearLinks(const PossibleLinks& links) {
  struct Cheapest {
    void Offer(double cost) {
      second = std::min(second, std::max(first, cost));
      first = std::min(first, cost);
    }
    double first = std::numeric_limits<double>::infinity();
    double second = std::numeric_limits<double>::infinity();
  };
  const std::size_t count = links.of_tail.size();
  std::vector<Cheapest> from(count);
  std::vector<Cheapest> to(count);
  for (std::size_t tail = 0; tail < count; ++tail) {
    for (const auto [head, cost] : links.of_tail[tail]) {
      from[tail].Offer(cost);
      to[head].Offer(cost);
    }
  }
  NextChains next(count);
  for (std::size_t tail = 0; tail < count; ++tail) {
    for (const auto [head, cost] : links.of_tail[tail]) {
      if (cost < kClearLinkCost && cost + kClearLead < std::min(from[tail].second, to[head].second))
        next[tail] = head;
    }
  }
  return next;
}

// A link saves an end and a start. A chain that is paired with itself is taken for a mistake, and
// so no track goes out of its way for a stray box.
NextChains BestLinks(std::span<const SightingChain> chains, const PossibleLinks& links) {
  std::vector<std::vector<Gain>> gains(chains.size());
  for (std::size_t tail = 0; tail < chains.size(); ++tail) {
    const auto offer = [&](std::size_t head, double cost) {
      const double gain = links.ending_costs[tail] + links.starting_costs[head] - cost;
      if (gain > 0) gains[tail].push_back({head, gain});
    };
    offer(tail, MistakeCost(chains[tail]));
    for (const auto [head, cost] : links.of_tail[tail]) offer(head, cost);
  }
  NextChains next = BestPairs(gains, chains.size());
  for (std::size_t tail = 0; tail < next.size(); ++tail) {
    if (next[tail] == tail) next[tail].reset();
  }
  return next;
}

// The chains must be in the order of their first looks, and stay so.
std::vector<SightingChain> JoinedChains(std::vector<SightingChain> chains, const NextChains& next) {
  std::vector<SightingChain> joined;
  for (std::size_t first = 0; first < chains.size(); ++first) {
    if (chains[first].empty()) continue;
    SightingChain& chain = joined.emplace_back(std::move(chains[first]));
    for (std::optional<std::size_t> part = next[first]; part; part = next[*part]) {
      chain.insert(chain.end(), chains[*part].begin(), chains[*part].end());
      chains[*part].clear();
    }
  }
  return joined;
}

}  // namespace

std::vector<SightingChain> JoinSightings(std::span<const BoxSighting> sightings,
                                         const TrackingScene& scene) {
  std::vector<SightingChain> chains;
  for (const BoxSighting& seen : sightings) chains.push_back({&seen});
  for (int round = 0; round < kClearRounds; ++round) {
    const NextChains next = ClearLinks(FindLinks(chains, 0, scene));
    chains = JoinedChains(std::move(chains), next);
  }
  for (const double seconds : kGapSeconds) {
    const NextChains next = BestLinks(chains, FindLinks(chains, seconds, scene));
    chains = JoinedChains(std::move(chains), next);
  }
  return chains;
}

}  // namespace viva
