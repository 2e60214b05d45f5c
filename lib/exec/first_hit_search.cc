#include <algorithm>
#include <list>

#include "exec/allowance.h"
#include "exec/search.h"
#include "stats/spread_order.h"

namespace viva {
namespace {

// Gives one hit of each video, in order. Of a video with none it gives all rows, if there is a
// goal.
class FirstHitSearch final : public Search {
 public:
  using Search::Search;

 private:
  struct Hunt {
    Run video;
    SpreadOrder order;
    std::uint32_t sweep = video.begin;
    std::size_t probes = 0;
    Rows asked;
    std::optional<std::uint32_t> hit;
    bool is_over = false;
  };

  absl::StatusOr<bool> Advance() override {
    // Several videos at once fill the workers, each with few rows that might turn out needless.
    const auto open = [&] {
      return static_cast<std::size_t>(std::ranges::count(hunts_, false, &Hunt::is_over));
    };
    if (open() < rows_a_round_ && next_ == EndOfWholeVideos() && !survey_.is_whole()) {
      RETURN_IF_ERROR(Extend());
      return true;
    }
    for (std::size_t started = open(); started < rows_a_round_ && next_ < EndOfWholeVideos();
         ++started)
      Start();

    Rows rows;
    const std::size_t share = rows_a_round_ / std::max<std::size_t>(1, open());
    for (Hunt& hunt : hunts_) {
      Propose(hunt, std::max<std::size_t>({1, share, hunt.probes / 4}));
      std::ranges::copy(hunt.asked, std::back_inserter(rows));
    }
    RETURN_IF_ERROR(Test(std::move(rows)));
    for (Hunt& hunt : hunts_) Look(hunt, hunt.asked);
    for (; !hunts_.empty() && hunts_.front().is_over; hunts_.pop_front()) Conclude(hunts_.front());
    return !hunts_.empty() || next_ < survey_.size() || !survey_.is_whole();
  }

  void Start() {
    const auto [begin, end] = survey_.VideoAround(next_);
    Look(hunts_.emplace_back(Hunt{{begin, end}, SpreadOrder(end - begin, random_)}),
         RowRange(begin, end));
    next_ = end;
  }

  void Propose(Hunt& hunt, std::size_t count) {
    const auto [begin, end] = hunt.video;
    hunt.asked.clear();
    while (!hunt.is_over && hunt.asked.size() < count && hunt.sweep < end) {
      const bool spreads =
          !hunt.order.IsOver() && hunt.order.visits() <= (end - begin) / kRowsAProbe;
      const std::uint32_t row = spreads ? begin + hunt.order.Next() : hunt.sweep++;
      if (verdicts_[row] == Verdict::kUnknown) hunt.asked.push_back(row);
    }
    hunt.probes += hunt.asked.size();
    hunt.is_over |= hunt.asked.empty();
  }

  void Look(Hunt& hunt, const Rows& rows) const {
    for (const std::uint32_t row : rows) {
      if (!hunt.hit && IsHit(row)) hunt.hit = row;
    }
    hunt.is_over |= hunt.hit.has_value();
  }

  void Conclude(const Hunt& hunt) {
    if (hunt.hit) return Give(Rows{*hunt.hit});
    if (step_.goal) Give(RowRange(hunt.video.begin, hunt.video.end));
  }

  Random random_{static_cast<std::uint64_t>(step_.accuracy.seed.value_or(0))};
  std::list<Hunt> hunts_;
  std::uint32_t next_ = 0;
};

}  // namespace

OperatorPtr MakeFirstHitSearch(const Search::Parts& parts) {
  return std::make_unique<FirstHitSearch>(parts);
}

}  // namespace viva
