#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "exec/operators/frame_rows.h"

// What a sampler's work costs, in seconds of one core.

namespace viva {

// What a sampler stands to gain from a proxy score that takes calls.
struct ProxyStakes {
  std::size_t unknown_rows = 0;  // The rows that the cache did not settle.
  // Embedding the frames may cost at most as much as testing this many rows.
  double most_tests = HUGE_VAL;
  // Of an estimate, about how many rows it would test without the score. If this is not given,
  // `most_tests` limits what any score may cost.
  std::optional<double> expected_tests{};
};

// The node's calls on one row. None if any was never measured.
std::optional<double> SecondsPerRow(const node::Evaluate& node, const Measurements& measurements);

// As SecondsPerRow, but a call that was never measured counts for nothing, since the conditions
// before it may never let it run, and a service counts for the time that it holds up the query.
// None if no call was measured.
std::optional<double> SecondsPerTest(const ExprList& calls, const QueryContext& context);

// The share of `frames` for which the cache has the call's result, going by a sample.
absl::StatusOr<double> ShareCached(const ExprPtr& call, std::span<const std::int64_t> frames,
                                   FrameRows& table, const QueryContext& context);

// To fetch and decode one frame. It is no measurement, whose noise should not decide what a SEED
// gives.
double GuessedSecondsPerFrame(const Video& video);
// To ask for bytes that do not follow the last, which is free for a local file.
double GuessedSecondsPerSeek(const Video& video);

// The power of two at or below `value`. A choice that shapes a sample goes by this, so that the
// noise in a measurement seldom changes what a SEED gives.
inline double RoundedDown(double value) { return std::exp2(std::floor(std::log2(value))); }

}  // namespace viva
