#include "exec/temporal/neighbours.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "core/column_builder.h"

namespace viva {
namespace {

// Matroska rounds times to milliseconds, and a hint's seconds should not miss a row by that.
constexpr double kRounding = 1e-3;

// The half-open range of rows within `seconds` of `row`.
std::pair<std::size_t, std::size_t> Neighbourhood(const VideoClock& clock, std::size_t row,
                                                  double seconds) {
  return {clock.After(clock.Time(row) - seconds - kRounding),
          clock.After(clock.Time(row) + seconds + kRounding)};
}

bool Outranks(const Column& values, std::size_t a, std::size_t b) {
  if (values.type() == Type::Boolean()) {
    const auto rank = [&](std::size_t row) {
      return values.IsNull(row) ? 1 : 2 * int{values.IsTrue(row)};
    };
    return rank(a) > rank(b);
  }
  return !values.IsNull(a) && (values.IsNull(b) || Compare(values, a, values, b) > 0);
}

// Rows of one video, from `first` to `last`, with a wanted one among them.
struct RowInterval {
  const WantedRows* video;
  std::size_t first;
  std::size_t last;

  std::span<const std::uint32_t> Wanted() const {
    return {std::ranges::lower_bound(video->rows, first),
            std::ranges::upper_bound(video->rows, last)};
  }
};

// The intervals are laid out from the video's start, so that what is computed for a row depends on
// neither the query nor the cache.
void AddIntervals(const WantedRows& video, double seconds, std::vector<RowInterval>& intervals) {
  const VideoClock& clock = video.clock;
  for (std::size_t first = 0; first <= video.rows.back();) {
    const std::size_t furthest = clock.After(clock.Time(first) + seconds + kTimeSlack) - 1;
    const std::size_t last = std::min(std::max(furthest, first + 1), clock.size() - 1);
    if (last >= video.rows.front()) intervals.push_back({&video, first, last});
    if (last == clock.size() - 1) break;
    first = last;
  }
}

}  // namespace

absl::StatusOr<Column> ComputeNearby(const node::TemporalOp& temporal_op,
                                     std::span<const WantedRows> videos, SubplanRunner& subplan) {
  // For each wanted row, its neighbours' places among the frames. Neither end ever moves back.
  std::vector<std::int64_t> frames;
  std::vector<std::pair<std::size_t, std::size_t>> spans;
  for (const auto& [clock, rows] : videos) {
    std::size_t listed = 0;
    for (const std::uint32_t row : rows) {
      const auto [begin, end] = Neighbourhood(clock, row, temporal_op.seconds);
      for (listed = std::max(listed, begin); listed < end; ++listed)
        frames.push_back(clock.FrameOf(listed));
      spans.emplace_back(frames.size() - (end - begin), frames.size());
    }
  }
  ASSIGN_OR_RETURN(const Column values, subplan.Run(std::move(frames)));

  Rows best;
  std::deque<std::uint32_t> leaders;  // A sliding maximum: each outranks all that follow it.
  std::uint32_t next = 0;
  for (const auto& [begin, end] : spans) {
    for (; next < end; ++next) {
      while (!leaders.empty() && !Outranks(values, leaders.back(), next)) leaders.pop_back();
      leaders.push_back(next);
    }
    while (leaders.front() < begin) leaders.pop_front();
    best.push_back(leaders.front());
  }
  return values.Take(best);
}

absl::StatusOr<Column> ComputeStable(const node::TemporalOp& temporal_op,
                                     std::span<const WantedRows> videos, SubplanRunner& subplan) {
  std::vector<RowInterval> open;
  for (const WantedRows& video : videos) AddIntervals(video, temporal_op.seconds, open);
  // For so few rows, evaluating both ends would cost no less than computing the rows themselves.
  std::erase_if(open, [&](const RowInterval& interval) {
    return interval.Wanted().size() <= (temporal_op.named ? 0 : 2);
  });

  std::map<std::int64_t, Value> known;  // By frame.
  while (!open.empty()) {
    std::vector<std::int64_t> ends;
    for (const auto& [video, first, last] : open) {
      for (const std::size_t row : {first, last}) {
        if (known.try_emplace(video->clock.FrameOf(row)).second)
          ends.push_back(video->clock.FrameOf(row));
      }
    }
    ASSIGN_OR_RETURN(const Column values, subplan.Run(ends));
    for (std::size_t i = 0; i < ends.size(); ++i) known[ends[i]] = values.Get(i);

    for (const RowInterval& interval : std::exchange(open, {})) {
      const auto& [video, first, last] = interval;
      const Value& value = known[video->clock.FrameOf(first)];
      const Value& other = known[video->clock.FrameOf(last)];
      if (value == other || (temporal_op.all_agree && !value.is_null())) {
        for (const std::uint32_t row : interval.Wanted())
          known.emplace(video->clock.FrameOf(row), value);
        continue;
      }
      const std::size_t middle = (first + last) / 2;
      for (const RowInterval half :
           {RowInterval{video, first, middle}, RowInterval{video, middle, last}}) {
        if (middle > first && !half.Wanted().empty()) open.push_back(half);
      }
    }
  }

  ColumnBuilder values(temporal_op.subplan->outputs[0]->type);
  for (const auto& [clock, rows] : videos) {
    for (const std::uint32_t row : rows) values.Append(known[clock.FrameOf(row)]);
  }
  return std::move(values).Finish();
}

absl::StatusOr<Column> ComputeClip(const node::TemporalOp& temporal_op,
                                   std::span<const WantedRows> videos, SubplanRunner& subplan) {
  std::vector<std::int64_t> shown;  // At each offset, for each row that has room for the clip.
  Rows with_room;
  std::uint32_t size = 0;
  for (const auto& [clock, rows] : videos) {
    for (const std::uint32_t row : rows) {
      const double start = clock.Time(row) + kRounding;
      if (++size; start + temporal_op.offsets.back() >= clock.Time(clock.size())) continue;
      with_room.push_back(size - 1);
      for (const double offset : temporal_op.offsets)
        shown.push_back(clock.FrameOf(clock.After(start + offset) - 1));
    }
  }
  std::vector<std::int64_t> frames = shown;
  SortDistinct(frames);
  ASSIGN_OR_RETURN(const Column lists, subplan.Run(frames));

  ColumnBuilder means(Type::Double());
  const std::size_t count = temporal_op.offsets.size();
  for (std::size_t first = 0; first < shown.size(); first += count) {
    double sum = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t list = std::ranges::lower_bound(frames, shown[first + i]) - frames.begin();
      const std::size_t element = lists.data().offsets[list] + i;
      const bool is_null = lists.IsNull(list) || lists.child(0).IsNull(element);
      sum += is_null ? NAN : lists.child(0).data().doubles[element];
    }
    means.Append(std::isnan(sum) ? Value() : Value(sum / static_cast<double>(count)));
  }
  return std::move(means).Finish().Spread(with_room, size);
}

}  // namespace viva
