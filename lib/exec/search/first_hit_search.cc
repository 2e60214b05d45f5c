#include <algorithm>
#include <list>

#include "exec/search/search.h"
#include "stats/spread_order.h"

namespace viva {
namespace {

// Gives one hit of each video, in order. If the search has a goal, a video without a hit gives all
// its rows.
class FirstHitSearch final : public Search {
 public:
  using Search::Search;

 private:
  struct VideoSearch {
    Run video;
    SpreadOrder order;
    std::uint32_t sweep = video.begin;
    std::size_t samples = 0;
    Rows asked;
    std::optional<std::uint32_t> hit;
    bool is_over = false;
  };

  absl::StatusOr<bool> Advance() override {
    // Several videos at once fill the cores, each with few rows that might turn out needless.
    const auto open = [&] {
      return static_cast<std::size_t>(std::ranges::count(searches_, false, &VideoSearch::is_over));
    };
    if (open() < rows_per_round_ && next_ == EndOfWholeVideos() && !candidates_.is_whole()) {
      RETURN_IF_ERROR(Extend());
      return true;
    }
    for (std::size_t started = open(); started < rows_per_round_ && next_ < EndOfWholeVideos();
         ++started)
      Start();

    Rows rows;
    const std::size_t share = rows_per_round_ / std::max<std::size_t>(1, open());
    for (VideoSearch& search : searches_) {
      Propose(search, std::max<std::size_t>({1, share, search.samples / 4}));
      std::ranges::copy(search.asked, std::back_inserter(rows));
    }
    RETURN_IF_ERROR(Test(std::move(rows)));
    for (VideoSearch& search : searches_) FindHit(search, search.asked);
    for (; !searches_.empty() && searches_.front().is_over; searches_.pop_front())
      Conclude(searches_.front());
    return !searches_.empty() || next_ < candidates_.size() || !candidates_.is_whole();
  }

  void Start() {
    const auto [begin, end] = candidates_.VideoAround(next_);
    FindHit(searches_.emplace_back(VideoSearch{{begin, end}, SpreadOrder(end - begin, random_)}),
            RowRange(begin, end));
    next_ = end;
  }

  void Propose(VideoSearch& search, std::size_t count) {
    const auto [begin, end] = search.video;
    search.asked.clear();
    while (!search.is_over && search.asked.size() < count && search.sweep < end) {
      const bool spreads =
          !search.order.IsOver() && search.order.visits() <= (end - begin) / kRowsPerSample;
      const std::uint32_t row = spreads ? begin + search.order.Next() : search.sweep++;
      if (verdicts_[row] == Verdict::kUnknown) search.asked.push_back(row);
    }
    search.samples += search.asked.size();
    search.is_over |= search.asked.empty();
  }

  void FindHit(VideoSearch& search, const Rows& rows) const {
    for (const std::uint32_t row : rows) {
      if (!search.hit && IsHit(row)) search.hit = row;
    }
    search.is_over |= search.hit.has_value();
  }

  void Conclude(const VideoSearch& search) {
    if (search.hit) return Emit(Rows{*search.hit});
    if (node_.goal) Emit(RowRange(search.video.begin, search.video.end));
  }

  Random random_{static_cast<std::uint64_t>(node_.accuracy.seed.value_or(0))};
  std::list<VideoSearch> searches_;
  std::uint32_t next_ = 0;
};

const bool kFirstHitSearch = Search::Register<FirstHitSearch>(node::Search::Kind::kFirstHits);

}  // namespace
}  // namespace viva
