#include "exec/eval/call_state.h"

#include <algorithm>

#include "core/images.h"

namespace viva {

CallState::CallState(const BoundExpr& call, Wanted part, std::unique_ptr<CallExecutor> runs,
                     CallContext& shared, Store& cache)
    : key(call),
      wanted(std::move(part)),
      executor(std::move(runs)),
      context(shared),
      store(cache),
      call_(call),
      may_be_damaged_((call.reads_pixels() || key.reads_intervals) &&
                      store.segments.HasAnyDamage()) {}

std::shared_ptr<Claims::Claim> CallState::ClaimFor(std::int64_t block) {
  const MutexLock lock(mutex_);
  return blocks_[block] = store.claims.For(absl::StrCat(key.digest, block));
}

bool CallState::IsFirstSight(std::int64_t block) {
  const MutexLock lock(mutex_);
  return blocks_.try_emplace(block).second;
}

void CallState::ReportDamage(std::span<const FrameRef> places) {
  const bool reads_clips = std::ranges::any_of(call_.args, IsClip, &BoundExpr::type);
  const bool reads_sound = std::ranges::count(call_.args, Type::Audio(), &BoundExpr::type) > 0;
  const MutexLock lock(mutex_);
  for (const FrameRef& place : places) {
    const auto [known, is_new] = damage_by_video_.try_emplace(place.video_id);
    if (!is_new && known->second.empty()) continue;
    const Video* video = context.catalog->FindVideo(place.video_id);
    if (is_new && video) known->second = store.segments.DamageOf(video->segment.id);
    const std::vector<std::int64_t>& frames = known->second;
    if (frames.empty()) continue;
    const auto report = [&](std::int64_t frame) {
      viva::ReportDamage(*video, frame, *context.metrics);
    };
    // How far a clip or a sound reaches is not stored, so any damage of its kind counts.
    if (reads_sound && frames.front() == SegmentStore::kSound) report(frames.front());
    if (reads_clips && frames.back() >= place.frame_number) report(frames.back());
    if (call_.reads_pixels() && std::ranges::binary_search(frames, place.frame_number))
      report(place.frame_number);
  }
}

}  // namespace viva
