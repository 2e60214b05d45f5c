#include "exec/temporal/tracking/observer.h"

#include <utility>

#include "core/bytes.h"
#include "core/digest.h"
#include "core/tracking.h"

namespace viva {
namespace {

absl::StatusOr<FrameObservation> ObservationIn(const Column& observed, std::size_t row,
                                               Hasher& hasher) {
  FrameObservation seen;
  // A dry run gives NULL where a made-up value fails.
  if (observed.IsNull(row) || observed.child(kObservedShown).IsNull(row)) return seen;
  seen.shown = observed.child(kObservedShown).data().ints[row];
  if (*seen.shown > kMostBoxesTracked)
    return QueryError("track takes up to ", kMostBoxesTracked, " detections a frame");
  const Column& boxes = observed.child(kObservedBoxes);
  const std::vector<std::uint32_t>& offsets = boxes.data().offsets;
  seen.are_plates = observed.child(kObservedArePlates).IsTrue(row);
  std::string bytes(seen.are_plates ? "plates" : "");
  for (auto i = offsets[row]; i < offsets[row + 1] && seen.found.size() < kMostBoxesTracked; ++i) {
    const Detection& one = seen.found.emplace_back(boxes.child(0).Get(i).As<Detection>());
    PutText(bytes, one.label);
    Put(bytes, one.score);
    Put(bytes, one.box);
  }
  const Column& appearances = observed.child(kObservedAppearance);
  if (!appearances.IsNull(row)) seen.appearance = appearances.Text(row);
  if (!seen.found.empty()) seen.digest = hasher.Add(bytes).Add(seen.appearance).Finish();
  return seen;
}

}  // namespace

absl::Status FrameObserver::Fetch(std::vector<std::int64_t> frames) {
  std::erase_if(frames, [&](std::int64_t frame) { return held_.contains(frame); });
  SortDistinct(frames);
  ASSIGN_OR_RETURN(const Column observed, subplan_.Run(frames));
  Hasher hasher;
  for (std::size_t row = 0; row < frames.size(); ++row) {
    ASSIGN_OR_RETURN(FrameObservation seen, ObservationIn(observed, row, hasher));
    held_[frames[row]] = std::make_shared<const FrameObservation>(std::move(seen));
  }
  return absl::OkStatus();
}

void FrameObserver::Trim() {
  absl::erase_if(held_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace viva
