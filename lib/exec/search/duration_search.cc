#include <algorithm>

#include "core/values.h"
#include "exec/search/search.h"

namespace viva {
namespace {

// Finds the runs that last `min_duration`, in order. It cuts each video into cells of that length.
// Such a run reaches the end of the cell that it starts in, and so has a hit among the cell's last
// rows, if those span more than the gap.
class DurationSearch final : public Search {
 public:
  explicit DurationSearch(const ScanParts& parts)
      : Search(parts),
        cells_per_round_(parts.evaluate.may_stop_early ? rows_per_round_ : kMostCellsPerRound) {}

 private:
  static constexpr std::size_t kMostCellsPerRound = 1024;

  absl::StatusOr<bool> Advance() override {
    if (next_ >= EndOfWholeVideos()) {
      RETURN_IF_ERROR(Extend());
      return !candidates_.is_whole() || next_ < candidates_.size();
    }
    // Small rounds keep a budget from all going on samples before any hit is grown into a run.
    if (context_.budget && !context_.IsBudgetSpent()) cells_per_round_ = rows_per_round_;
    Rows samples;
    for (std::size_t cell = 0; cell < cells_per_round_ && next_ < EndOfWholeVideos(); ++cell)
      AddCell(samples);
    cells_per_round_ = std::min(cells_per_round_ + cells_per_round_ / 4 + 1, kMostCellsPerRound);
    RETURN_IF_ERROR(Test(samples));
    std::erase_if(samples, [&](std::uint32_t row) { return !IsHit(row); });
    ASSIGN_OR_RETURN(const std::vector<Run> runs, Grow(samples));
    Rows rows;
    for (const Run& run : runs) {
      for (std::uint32_t row = std::max(run.begin, given_); row < run.end; ++row) {
        if (IsHit(row)) rows.push_back(row);
      }
      given_ = std::max(given_, run.end);
    }
    Emit(rows);
    return true;
  }

  void AddCell(Rows& samples) {
    const std::uint32_t first = next_;
    const std::uint32_t end = candidates_.VideoAround(first).second;
    // Twice the slack, since the merge rounds differently.
    while (next_ < end && Seconds(first, next_) < node_.min_duration - 2 * kTimeSlack) ++next_;
    if (next_ == end) return;
    const std::uint32_t last = next_++;
    // The cells do not move with what is known, so that a repeated query asks nothing new.
    const std::uint32_t earliest = EndOfLastBreak(first, next_).value_or(first);
    if (earliest > last || BreaksTooSoon(earliest, end)) return;
    std::uint32_t from = last;
    while (from > first && !ExceedsGap(from, last)) --from;
    std::ranges::copy(RowRange(from, next_), std::back_inserter(samples));
  }

  // A break is a range of known misses that no run can bridge. A run that starts in the cell before
  // a break is too short.
  std::optional<std::uint32_t> EndOfLastBreak(std::uint32_t begin, std::uint32_t end) const {
    for (std::uint32_t row = end; row-- > begin;) {
      if (verdicts_[row] != Verdict::kMiss) {
        end = row;
      } else if (ExceedsGap(row, end - 1)) {
        return end;
      }
    }
    return std::nullopt;
  }

  // Whether a break starts before a run from `begin` on could last long enough.
  bool BreaksTooSoon(std::uint32_t begin, std::uint32_t end) const {
    for (std::uint32_t row = begin, misses_from = begin; row < end; ++row) {
      if (verdicts_[row] == Verdict::kMiss) {
        if (ExceedsGap(misses_from, row)) return true;
      } else if (Seconds(begin, row) >= node_.min_duration - 2 * kTimeSlack) {
        return false;
      } else {
        misses_from = row + 1;
      }
    }
    return true;
  }

  bool ExceedsGap(std::uint32_t first, std::uint32_t last) const {
    return Seconds(first, last) > node_.gap.value_or(0) + 2 * kTimeSlack;
  }

  std::size_t cells_per_round_;
  std::uint32_t next_ = 0;
  std::uint32_t given_ = 0;
};

const bool kDurationSearch = Search::Register<DurationSearch>(node::Search::Kind::kDurations);

}  // namespace
}  // namespace viva
