#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/status.h"
#include "functions/coercion.h"
#include "functions/video/video_functions.h"

namespace viva {
namespace {

constexpr std::int64_t kMaxClipFrames = 256;

Value FramesWithin(const Window& window, std::int64_t count, const Video& video,
                   const Timeline& timeline) {
  const auto numbers = std::views::iota(std::size_t{1}, timeline.frames());
  Value::List frames;
  for (std::int64_t i = 0; i < count; ++i) {
    const double time = std::lerp(window.start, window.end,
                                  (static_cast<double>(i) + 0.5) / static_cast<double>(count));
    const auto has_begun = [&](std::size_t frame) {
      return timeline.Time(frame) <= time + kTimeSlack;
    };
    const auto shown = std::ranges::partition_point(numbers, has_begun) - numbers.begin();
    frames.emplace_back(FrameRef{video.id, static_cast<std::int64_t>(shown)});
  }
  return frames;
}

}  // namespace

void AddClip(const Catalog& catalog, std::shared_ptr<FrameClock> clock, Registry& registry) {
  registry["clip"] = [&catalog,
                      clock = std::move(clock)](CallSite site) -> absl::StatusOr<ExprPtr> {
    if (site.args.size() == 2 && site.named.emplace("frames", site.args[1]).second)
      site.args.pop_back();
    ASSIGN_OR_RETURN(const Value count, TakeOption(site, "frames", Type::BigInt(), 8));
    ASSIGN_OR_RETURN(const ExprList window, CoerceArguments(site, 1, {Type::Window()}));
    if (count.As<std::int64_t>() < 1 || count.As<std::int64_t>() > kMaxClipFrames)
      return QueryError("a clip has from 1 to ", kMaxClipFrames, " frames, not ", count.ToString());

    const auto videos = std::make_shared<absl::flat_hash_map<std::string, const Video*>>();
    for (const Table* table : catalog.AllTables()) {
      for (const Video& video : table->videos) {
        const Video*& known = (*videos)[video.source];
        // A cloned table may hold only the start of a recording, so take the longest copy.
        if (!known || !video.recording || video.segment.frames >= known->segment.frames)
          known = &video;
      }
    }
    const auto frames = [clock, videos](std::span<const Value> args) -> absl::StatusOr<Value> {
      if (args[0].is_null()) return Value();
      const auto& within = args[0].As<Window>();
      const auto video = videos->find(within.video);
      if (video == videos->end()) return QueryError("no table has the video '", within.video, "'");
      if (!video->second->segment.has_picture()) return Value();
      ASSIGN_OR_RETURN(const auto timeline, clock->TimelineOf(*video->second));
      return FramesWithin(within, args[1].As<std::int64_t>(), *video->second, *timeline);
    };
    const Type type = Type::List(Type::Image());
    return ScalarExpr("clip", type, {window[0], ConstantExpr(Type::BigInt(), count)},
                      ByValue(type, frames));
  };
}

}  // namespace viva
