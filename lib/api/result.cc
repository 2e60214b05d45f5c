#include "viva/result.h"

#include <algorithm>
#include <stdexcept>

#include "core/monitor.h"
#include "core/status.h"
#include "engine/result_data.h"
#include "video/sounds.h"

namespace viva {

const std::vector<Field>& Result::columns() const { return data_->report.columns; }

std::size_t Result::size() const { return data_->rows.size(); }

Value Result::Get(std::size_t row, std::size_t column) const {
  const absl::StatusOr<RowSpool::Found> found = data_->rows.Find(row);
  if (!found.ok()) throw std::runtime_error(std::string(found.status().message()));
  return found->batch->columns.at(column).Get(row - found->first_row);
}

absl::TimeZone Result::time_zone() const { return data_->zone; }

absl::StatusOr<std::vector<Audio>> Result::Listen(std::span<const AudioRef> intervals,
                                                  const RunOptions& options) const {
  constexpr std::int64_t kMostSamples = kMaxDecodedBytes / sizeof(float);
  constexpr std::int64_t kLatestStart = std::int64_t{1} << 50;
  std::int64_t samples = 0;
  for (const auto [video_id, start, length] : intervals) {
    const Video* video = data_->catalog ? data_->catalog->FindVideo(video_id) : nullptr;
    if (!video || !video->segment.has_sound || length < 0 || start < -kLatestStart ||
        start > kLatestStart)
      return QueryError("a stretch of sound to decode is not from this result");
    if (length > kMostSamples - samples) {
      return QueryError("these ", intervals.size(), " stretches of sound would take over ",
                        kMaxDecodedBytes >> 30,
                        " GiB of memory; leave the audio column out, or add a LIMIT");
    }
    samples += length;
  }
  if (intervals.empty()) return std::vector<Audio>();

  return Catching(kMediaError, [&]() -> absl::StatusOr<std::vector<Audio>> {
    Monitor monitor(options, {});
    monitor.progress.total = std::ssize(intervals);
    const std::shared_ptr<Store> store = data_->OpenStore();
    Sounds sounds(*data_->catalog, data_->VideoSourceWith(store, [&] { return monitor.Poll(); }),
                  nullptr);
    Rows order = RowRange(0, intervals.size());
    std::ranges::sort(order, {}, [&](std::uint32_t i) { return intervals[i]; });
    std::vector<Audio> decoded(intervals.size());
    for (const std::uint32_t i : order) {
      RETURN_IF_ERROR(monitor.Poll());
      ASSIGN_OR_RETURN(decoded[i], sounds.Read(intervals[i]));
      ++monitor.progress.done;
    }
    return decoded;
  });
}

const Stats& Result::stats() const { return data_->report.stats; }

const Guarantee& Result::guarantee() const { return data_->report.guarantee; }

const std::vector<std::string>& Result::warnings() const { return data_->report.warnings; }

}  // namespace viva
