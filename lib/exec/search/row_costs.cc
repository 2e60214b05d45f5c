#include "exec/search/row_costs.h"

#include <algorithm>

#include "core/values.h"
#include "exec/environment.h"
#include "exec/eval/subplan_runner.h"
#include "files/url.h"
#include "plan/columns.h"
#include "plan/nodes.h"

namespace viva {

std::optional<double> SecondsPerRow(const node::Evaluate& node, const Measurements& measurements) {
  double seconds = 0;
  for (const ExprPtr& call : AllCallsIn(node)) {
    const std::optional<double> own = measurements.SecondsPerCall(*call->function);
    if (!own) return std::nullopt;
    seconds += *own;
  }
  return seconds;
}

std::optional<double> SecondsPerTest(const ExprList& calls, const QueryContext& context) {
  // A core costs about five cents an hour.
  constexpr double kSecondsPerDollar = 3600 / 0.05;
  const auto cores = static_cast<double>(context.environment().cores());
  std::optional<double> seconds;
  for (const ExprPtr& call : calls) {
    std::optional<double> own = context.measurements().SecondsPerCall(*call->function);
    const std::optional<Service>& service = call->function->signature().service;
    if (service && (own || service->dollars > 0)) {
      own = cores * std::max(own.value_or(0) / service->concurrency,
                             1 / service->calls_per_second.value_or(HUGE_VAL)) +
            service->dollars * kSecondsPerDollar;
    }
    if (own) seconds = seconds.value_or(0) + *own;
  }
  return seconds;
}

absl::StatusOr<double> ShareCached(const ExprPtr& call, std::span<const std::int64_t> frames,
                                   FrameRows& table, const QueryContext& context) {
  constexpr std::size_t kFramesToFindCached = 1024;
  const std::size_t count = std::min(frames.size(), kFramesToFindCached);
  std::vector<std::int64_t> sample;
  for (std::size_t i = 0; i < count; ++i) sample.push_back(frames[i * frames.size() / count]);
  QueryContext unmetered = context.Unmetered();
  SubplanRunner cached(Standalone({.outputs = {IfKnown(call)}}, kFrameSlot), table, unmetered);
  ASSIGN_OR_RETURN(const Column results, cached.Run(std::move(sample)));
  const std::size_t known = results.has_nulls() ? CountSet(results.data().valid) : count;
  return static_cast<double>(known) / static_cast<double>(count);
}

double GuessedSecondsPerFrame(const Video& video) {
  // Video of 0.2 bits a pixel, at 50 MB a second.
  constexpr double kSecondsToFetchPixel = 0.2 / 8 / 50e6;
  const double pixels = static_cast<double>(video.segment.width) * video.segment.height;
  return Measurements().SecondsPerFrame(video.segment) +
         (IsUrl(video.source) ? kSecondsToFetchPixel * pixels : 0);
}

double GuessedSecondsPerSeek(const Video& video) {
  // Of an object store, with many requests under way at once.
  constexpr double kSecondsPerRequest = 0.003;
  return IsUrl(video.source) ? kSecondsPerRequest : 0;
}

}  // namespace viva
