#include "vision/tracking/relinking.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "core/interrupt.h"
#include "vision/assignment.h"
#include "vision/tracking/link_costs.h"
#include "vision/tracking/nearest.h"

namespace viva {
namespace {

constexpr std::size_t kHalvesWeighed = 5;
// A link that stands is favoured by this much, so that ties change nothing.
constexpr double kStandingBonus = 0.25;

class ChainRelinker {
 public:
  ChainRelinker(std::span<const SightingChain> chains, const TrackingScene& scene)
      : scene_(scene), starts_(scene.views.size()) {
    for (const SightingChain& chain : chains) {
      CheckInterrupt();
      ChainEnd head(*chain.back());
      halves_.push_back({head});
      for (std::size_t i = chain.size() - 1; i-- > 0;) {
        head.Add(*chain[i]);
        halves_.push_back({head, halves_.size() - 1});
      }
      starts_[chain.front()->look].push_back(halves_.size() - 1);
    }
  }

  std::vector<LinkDoubt> Run(std::vector<SightingChain>& chains) && {
    for (std::size_t look = 0; look < starts_.size(); ++look) {
      CheckInterrupt();
      PairAnew(look);
      Advance(look);
    }
    chains = std::move(chains_);
    return std::move(doubts_);
  }

 private:
  // A chain from one of its sightings on.
  struct LaterHalf {
    ChainEnd head;
    std::optional<std::size_t> rest{};
  };
  // A chain up to the look that is being passed.
  struct EarlierHalf {
    std::size_t chain;
    ChainEnd tail;
    std::optional<std::size_t> next;
    double cost = 0;
    double lead = 0;
  };

  std::size_t LookOf(std::size_t half) const { return halves_[half].head.last->look; }

  // Pairs the chains that were seen before `look` with what is left of them, and with those that
  // start at it.
  void PairAnew(std::size_t look) {
    const double time = scene_.views[look].time;
    std::vector<std::size_t> later = starts_[look];
    std::vector<std::optional<std::size_t>> standing;
    for (const EarlierHalf& half : open_) {
      standing.push_back(half.next ? std::optional(later.size()) : std::nullopt);
      if (half.next) later.push_back(*half.next);
    }
    std::vector<NearestPoints::Entry> places;
    std::vector<double> starting_costs;
    for (const std::size_t half : later) {
      const ChainEnd& head = halves_[half].head;
      const Box box = head.motion.Expected(std::min(1.0, head.last->time - time));
      places.push_back({PointOf(box, {0.5, 0.5}), places.size()});
      starting_costs.push_back(StartingCost(head, scene_));
    }
    const NearestPoints nearest(std::move(places));

    std::vector<std::vector<Gain>> gains(open_.size());
    for (std::size_t i = 0; i < open_.size(); ++i) {
      const ChainEnd& tail = open_[i].tail;
      const Box box = tail.motion.Expected(std::min(1.0, time - tail.last->time));
      std::vector<std::size_t> near = nearest.Near(PointOf(box, {0.5, 0.5}), kHalvesWeighed);
      if (standing[i] && std::ranges::find(near, *standing[i]) == near.end())
        near.push_back(*standing[i]);
      const double ending_cost = EndingCost(tail, scene_);
      for (const std::size_t j : near) {
        const std::optional<double> cost = LinkCost(tail, halves_[later[j]].head, scene_);
        const double gain = cost ? ending_cost + starting_costs[j] - *cost : 0;
        if (j == standing[i]) {
          gains[i].push_back({j, std::max(0.0, gain) + kStandingBonus});
        } else if (gain > 0) {
          gains[i].push_back({j, gain});
        }
      }
    }
    const std::vector<std::optional<std::size_t>> pairs = BestPairs(gains, later.size());

    std::vector<std::optional<std::size_t>> owners(later.size());
    for (std::size_t i = 0; i < open_.size(); ++i) {
      if (const std::optional<std::size_t> j = pairs[i]) owners[*j] = i;
    }
    const auto gain_of = [&](std::optional<std::size_t> i, std::size_t j) {
      if (!i) return 0.0;
      const auto found = std::ranges::find(gains[*i], j, &Gain::column);
      return found == gains[*i].end() ? 0 : found->amount;
    };
    for (std::size_t i = 0; i < open_.size(); ++i) {
      EarlierHalf& half = open_[i];
      half.next.reset();
      const std::optional<std::size_t> ours = pairs[i];
      if (!ours) continue;
      half.next = later[*ours];
      half.cost = EndingCost(half.tail, scene_) + starting_costs[*ours] - gain_of(i, *ours);
      half.lead = std::numeric_limits<double>::infinity();
      for (const auto [j, gain] : gains[i]) {
        if (j == *ours) continue;
        half.lead = std::min(half.lead, gain_of(i, *ours) + gain_of(owners[j], j) - gain -
                                            gain_of(owners[j], *ours));
      }
    }
    starts_[look].clear();
    for (std::size_t j = 0; j < later.size(); ++j) {
      if (!owners[j]) starts_[LookOf(later[j])].push_back(later[j]);
    }
  }

  // Moves the sightings of `look` to the earlier halves.
  void Advance(std::size_t look) {
    for (EarlierHalf& half : open_) {
      if (!half.next || LookOf(*half.next) != look) continue;
      const LaterHalf& later = halves_[*half.next];
      doubts_.push_back({half.tail.last, later.head.last, half.cost, half.lead});
      chains_[half.chain].push_back(later.head.last);
      half.tail.Add(*later.head.last);
      half.next = later.rest;
    }
    for (const std::size_t start : starts_[look]) {
      const LaterHalf& later = halves_[start];
      open_.push_back({chains_.size(), ChainEnd(*later.head.last), later.rest});
      chains_.push_back({later.head.last});
    }
    std::erase_if(open_, [&](const EarlierHalf& half) {
      return !half.next && !IsWithinGap(half.tail.last->look, look + 1, scene_);
    });
  }

  const TrackingScene& scene_;
  std::vector<LaterHalf> halves_;
  std::vector<std::vector<std::size_t>> starts_;  // By look, the later halves that follow nothing.
  std::vector<EarlierHalf> open_;
  std::vector<SightingChain> chains_;
  std::vector<LinkDoubt> doubts_;
};

}  // namespace

std::vector<LinkDoubt> RelinkChains(std::vector<SightingChain>& chains,
                                    const TrackingScene& scene) {
  return ChainRelinker(chains, scene).Run(chains);
}

}  // namespace viva
