#include "stats/limit_sampler.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "stats/outcome_table.h"
#include "stats/random.h"
#include "stats/ranked_search.h"
#include "stats/spread_order.h"

namespace viva {
namespace {

// An interval of rows, which is tried in proportion to the new runs that it yields.
class Region {
 public:
  Region(std::uint32_t begin, std::uint32_t end, std::span<const std::uint32_t> cheap,
         Random& random)
      : begin_(begin),
        size_(end - begin),
        cheap_(std::ranges::lower_bound(cheap, begin), std::ranges::lower_bound(cheap, end)),
        coarse_(size_, random),
        fine_(size_, random) {}

  // As in ExSample, the runs that were seen just once estimate how many more there are to find.
  double Priority() const { return fine_.IsOver() ? 0 : (seen_once_ + 0.5) / (tries_ + 1); }
  void CountFind() { ++seen_once_; }

  // The next row in its order, if that is available.
  std::optional<std::uint32_t> Try(const OutcomeTable& outcomes) {
    const bool snaps = !coarse_.IsOver() && 2 * coarse_.spacing() * cheap_.size() > size_;
    const std::uint32_t row = snaps ? Snap(begin_ + coarse_.Next()) : begin_ + fine_.Next();
    if (outcomes[row] == RowState::kHit && !snaps) seen_once_ = std::max(seen_once_ - 1, 0.0);
    if (outcomes[row] != RowState::kUnknown) return std::nullopt;
    ++tries_;
    return row;
  }

 private:
  std::uint32_t Snap(std::uint32_t row) const {
    auto nearest = std::ranges::lower_bound(cheap_, row);
    if (nearest == cheap_.end() ||
        (nearest != cheap_.begin() && row - nearest[-1] < *nearest - row))
      --nearest;
    // Snapping to a distant row would leave an interval without cheap rows untried.
    const std::uint64_t reach = std::max<std::uint64_t>(coarse_.spacing(), size_ / cheap_.size());
    return std::max(row, *nearest) - std::min(row, *nearest) <= reach ? *nearest : row;
  }

  std::uint32_t begin_;
  std::uint32_t size_;
  std::span<const std::uint32_t> cheap_;
  SpreadOrder coarse_;  // Snapped to the cheap rows, until it is finer than they are.
  SpreadOrder fine_;
  double tries_ = 0;
  double seen_once_ = 0;
};

}  // namespace

class LimitSampler::State {
 public:
  State(const Population& population, RowNumbers cheap, std::uint64_t seed)
      : cheap_(std::move(cheap)),
        outcomes_(population),
        search_(population, outcomes_, RankedSearch::Scope::kLikely) {
    constexpr std::uint64_t kLeastRegion = 4096;
    constexpr std::uint64_t kMostRegions = 32;
    const std::uint64_t size = population.size;
    const std::uint64_t count = std::clamp<std::uint64_t>(size / kLeastRegion, 1, kMostRegions);
    Random random(seed);
    RowNumbers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    while (!numbers.empty()) {
      const std::uint64_t i = Draw(numbers, random);
      regions_.emplace_back(size * i / count, size * (i + 1) / count, cheap_, random);
    }
  }

  void Know(std::uint32_t row, bool hit) {
    if (!outcomes_.Know(row, hit)) return;
    const auto unguided = unguided_tries_.extract(row);
    if (unguided && hit) unguided.mapped()->CountFind();
    search_.Learn(row, !unguided.empty());
  }

  RowNumbers Propose(std::size_t count) {
    search_.BeginRound();
    RowNumbers rows;
    while (rows.size() < count && outcomes_.available() > 0) {
      const std::optional<std::uint32_t> suggested = search_.Next();
      rows.push_back(suggested ? *suggested : TryUnguided());
      outcomes_.Propose(rows.back());
    }
    return rows;
  }

 private:
  // Some row is available, so the order of its region is not over.
  std::uint32_t TryUnguided() {
    while (true) {
      Region& region = *std::ranges::max_element(regions_, {}, &Region::Priority);
      while (region.Priority() > 0) {
        if (const auto row = region.Try(outcomes_)) {
          unguided_tries_[*row] = &region;
          return *row;
        }
      }
    }
  }

  const RowNumbers cheap_;
  OutcomeTable outcomes_;
  RankedSearch search_;
  std::vector<Region> regions_;
  std::unordered_map<std::uint32_t, Region*> unguided_tries_;  // Awaiting their outcomes.
};

LimitSampler::LimitSampler(const Population& population, RowNumbers cheap, std::uint64_t seed)
    : state_(std::make_unique<State>(population, std::move(cheap), seed)) {}

LimitSampler::~LimitSampler() = default;

void LimitSampler::Know(std::uint32_t row, bool hit) { state_->Know(row, hit); }

RowNumbers LimitSampler::Propose(std::size_t count) { return state_->Propose(count); }

}  // namespace viva
