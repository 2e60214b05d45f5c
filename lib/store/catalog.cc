#include "store/catalog.h"

#include <algorithm>

#include "absl/time/clock.h"

namespace viva {
namespace {

// The present comes before the past, since a recording is then at its longest.
std::pair<const Table*, const Video*> LocateVideo(const Catalog& catalog, std::int64_t id) {
  for (const Table& table : catalog.tables) {
    const auto video = std::ranges::lower_bound(table.videos, id, {}, &Video::id);
    if (video != table.videos.end() && video->id == id) return {&table, &*video};
  }
  std::pair<const Table*, const Video*> longest;
  for (const auto& then : catalog.past) {
    const auto found = LocateVideo(*then, id);
    if (found.second &&
        (!longest.second || found.second->segment.frames > longest.second->segment.frames))
      longest = found;
  }
  return longest;
}

}  // namespace

bool Recording::Has(const Fragment& fragment) const {
  const auto covers = [&](const auto& frames) {
    return frames.first <= fragment.first_frame && fragment.first_frame < frames.second;
  };
  return (!frozen_at || fragment.first_frame < *frozen_at) && std::ranges::none_of(purged, covers);
}

std::optional<absl::Time> Video::Start() const {
  const auto given = metadata.find(kRecordedAt);
  if (given != metadata.end() && given->second.Is<absl::Time>())
    return given->second.As<absl::Time>();
  return start ? start : segment.capture.start;
}

double Video::ElapsedAt(double time) const {
  const std::vector<ClockSpan>& clock = segment.capture.clock;
  const auto next = std::ranges::upper_bound(clock, time, {}, &ClockSpan::time);
  if (next == clock.begin()) return time;
  const ClockSpan& span = *std::prev(next);
  return span.elapsed + (time - span.time) * span.rate;
}

// A moment within a pause gives the time at which the recording goes on.
double Video::TimeAt(double elapsed) const {
  const std::vector<ClockSpan>& clock = segment.capture.clock;
  const auto next = std::ranges::upper_bound(clock, elapsed, {}, &ClockSpan::elapsed);
  const ClockSpan span = next == clock.begin() ? ClockSpan() : *std::prev(next);
  const double time = span.time + (elapsed - span.elapsed) / span.rate;
  return next == clock.end() ? time : std::min(time, next->time);
}

bool Video::MayGrow() const { return recording && recording->open_until > absl::Now(); }

std::vector<const Table*> Catalog::AllTables() const {
  std::vector<const Table*> all;
  for (const auto& then : past) {
    for (const Table& table : then->tables) all.push_back(&table);
  }
  for (const Table& table : tables) all.push_back(&table);
  return all;
}

const Video* Catalog::FindVideo(std::int64_t id) const { return LocateVideo(*this, id).second; }

const Table& Catalog::TableOf(const Video& video) const {
  return *LocateVideo(*this, video.id).first;
}

}  // namespace viva
