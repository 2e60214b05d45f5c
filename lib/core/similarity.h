#pragma once

#include <string_view>

#include "core/bound_expr.h"

// The scalar functions that similarity() binds to, which the planner knows.

namespace viva {

// (VECTOR, VECTOR). An index may serve the first of these, and never the second.
inline constexpr std::string_view kSimilarity = "similarity";
inline constexpr std::string_view kExactSimilarity = "exact_similarity";
// (a row's cosine with each frame of a clip, the seconds into the clip of each). The value depends
// on the rows that follow, so the planner replaces this scalar with a temporal operator.
inline constexpr std::string_view kClipSimilarity = "clip_similarity";

inline const std::vector<double>& OffsetsOf(const BoundExpr& clip_similarity) {
  return clip_similarity.args[1]->constant.child(0).data().doubles;
}

}  // namespace viva
