#include "optimizer/selectivity_simulator.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "core/bytes.h"
#include "core/values.h"

namespace viva {

SelectivitySimulator::SelectivitySimulator(const std::string& id, Mean earlier,
                                           double untested_rate,
                                           std::shared_ptr<const Catalog> catalog)
    : phase_(std::ldexp(ByteReader(id).Get<std::uint32_t>(), -32)),
      untested_rate_(untested_rate),
      catalog_(std::move(catalog)),
      evidence_(earlier) {}

void SelectivitySimulator::Learn(const Column& cached, const Column* frames) {
  const MutexLock lock(mutex_);
  const std::size_t known = cached.has_nulls() ? CountSet(cached.data().valid) : cached.size();
  evidence_.count += static_cast<double>(known);
  evidence_.sum += static_cast<double>(CountSet(cached.Truths()));
  // Amid a batch that is all cached, there is nothing to guess.
  if (!frames || known == cached.size()) return;
  for (const std::uint32_t row : RowsWhere(cached.data().valid))
    cached_[frames->data().ints[row]] = cached.IsTrue(row);
}

Column SelectivitySimulator::Guess(const Column* frames, std::size_t size) {
  constexpr double kLongestPeriod = 1800;  // Frames, which is about a minute.
  constexpr double kFewestPeriods = 8;     // In a video.
  const MutexLock lock(mutex_);
  if (!rate_) rate_ = (evidence_.sum + untested_rate_) / (evidence_.count + 1);
  std::vector<std::uint8_t> truths(size);
  for (std::size_t row = 0; row < size; ++row) {
    const FrameRef frame = frames ? FromHandle(frames->data().ints[row]) : FrameRef{++rows_};
    const Video* video = frames ? catalog_->FindVideo(frame.video_id) : nullptr;
    const double period =
        std::clamp(video ? static_cast<double>(video->segment.frames) / kFewestPeriods : 1, 1.0,
                   kLongestPeriod);
    const double cycles = (static_cast<double>(frame.frame_number) / period +
                           static_cast<double>(frame.video_id) * std::numbers::phi) *
                          (1 + phase_);
    truths[row] =
        Nearest(ToHandle(frame), period / 2).value_or(cycles - std::floor(cycles) < *rate_);
  }
  return Column({.type = Type::Boolean(), .size = size, .bools = std::move(truths)});
}

std::optional<bool> SelectivitySimulator::Nearest(std::int64_t handle, double reach) const {
  auto nearest = cached_.lower_bound(handle);
  if (nearest != cached_.begin() &&
      (nearest == cached_.end() || handle - std::prev(nearest)->first < nearest->first - handle))
    --nearest;
  if (nearest == cached_.end() || static_cast<double>(std::abs(nearest->first - handle)) > reach)
    return std::nullopt;
  return nearest->second;
}

}  // namespace viva
