#include "stats/prospector.h"

#include <algorithm>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "stats/leads.h"
#include "stats/ledger.h"
#include "stats/random.h"
#include "stats/spread_order.h"

namespace viva {
namespace {

// A part of the rows, which is tried as often as its finds deserve.
class Region {
 public:
  Region(std::uint32_t begin, std::uint32_t end, std::span<const std::uint32_t> cheap,
         Random& random)
      : begin_(begin),
        size_(end - begin),
        cheap_(std::ranges::lower_bound(cheap, begin), std::ranges::lower_bound(cheap, end)),
        coarse_(size_, random),
        fine_(size_, random) {}

  // As in ExSample, runs that were come upon just once tell how many more there are to find.
  double Promise() const { return fine_.IsOver() ? 0 : (seen_once_ + 0.5) / (tries_ + 1); }
  void CountFind() { ++seen_once_; }

  // The next row in its order, if that is available.
  std::optional<std::uint32_t> Try(const Ledger& ledger) {
    const bool snaps = !coarse_.IsOver() && 2 * coarse_.spacing() * cheap_.size() > size_;
    const std::uint32_t row = snaps ? Snap(begin_ + coarse_.Next()) : begin_ + fine_.Next();
    if (ledger[row] == Mark::kHit && !snaps) seen_once_ = std::max(seen_once_ - 1, 0.0);
    if (ledger[row] != Mark::kUnknown) return std::nullopt;
    ++tries_;
    return row;
  }

 private:
  std::uint32_t Snap(std::uint32_t row) const {
    auto nearest = std::ranges::lower_bound(cheap_, row);
    if (nearest == cheap_.end() ||
        (nearest != cheap_.begin() && row - nearest[-1] < *nearest - row))
      --nearest;
    // One far off would leave a part without cheap rows untried.
    const std::uint64_t reach = std::max<std::uint64_t>(coarse_.spacing(), size_ / cheap_.size());
    return std::max(row, *nearest) - std::min(row, *nearest) <= reach ? *nearest : row;
  }

  std::uint32_t begin_;
  std::uint32_t size_;
  std::span<const std::uint32_t> cheap_;
  SpreadOrder coarse_;  // It is snapped to the cheap rows, until it is finer than they are.
  SpreadOrder fine_;
  double tries_ = 0;
  double seen_once_ = 0;
};

}  // namespace

class Prospector::State {
 public:
  State(const Population& population, RowNumbers cheap, std::uint64_t seed)
      : cheap_(std::move(cheap)),
        ledger_(population),
        leads_(population, ledger_, Leads::Scope::kLikely) {
    constexpr std::uint64_t kLeastRegion = 4096;
    constexpr std::uint64_t kMostRegions = 32;
    const std::uint64_t size = population.size;
    const std::uint64_t count = std::clamp<std::uint64_t>(size / kLeastRegion, 1, kMostRegions);
    Random random(seed);
    RowNumbers numbers;
    for (std::uint32_t i = 0; i < count; ++i) numbers.push_back(i);
    while (!numbers.empty()) {
      const std::uint64_t i = Draw(numbers, random);
      regions_.emplace_back(size * i / count, size * (i + 1) / count, cheap_, random);
    }
  }

  void Know(std::uint32_t row, bool hit) {
    if (!ledger_.Know(row, hit)) return;
    const auto blind = blind_tries_.extract(row);
    if (blind && hit) blind.mapped()->CountFind();
    leads_.Learn(row, !blind.empty());
  }

  RowNumbers Propose(std::size_t count) {
    leads_.Review();
    RowNumbers rows;
    while (rows.size() < count && ledger_.available() > 0) {
      const std::optional<std::uint32_t> lead = leads_.Next();
      rows.push_back(lead ? *lead : TryBlindly());
      ledger_.Propose(rows.back());
    }
    return rows;
  }

 private:
  // Some row is available, so the order of its region is not over.
  std::uint32_t TryBlindly() {
    while (true) {
      Region& region = *std::ranges::max_element(regions_, {}, &Region::Promise);
      while (region.Promise() > 0) {
        if (const auto row = region.Try(ledger_)) {
          blind_tries_[*row] = &region;
          return *row;
        }
      }
    }
  }

  const RowNumbers cheap_;
  Ledger ledger_;
  Leads leads_;
  std::vector<Region> regions_;
  std::unordered_map<std::uint32_t, Region*> blind_tries_;  // Those that await their outcomes.
};

Prospector::Prospector(const Population& population, RowNumbers cheap, std::uint64_t seed)
    : state_(std::make_unique<State>(population, std::move(cheap), seed)) {}

Prospector::~Prospector() = default;

void Prospector::Know(std::uint32_t row, bool hit) { state_->Know(row, hit); }

RowNumbers Prospector::Propose(std::size_t count) { return state_->Propose(count); }

}  // namespace viva
