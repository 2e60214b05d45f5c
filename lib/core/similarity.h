#pragma once

#include <string_view>

#include "core/term.h"

// The scalar functions that similarity() binds to, which the planner knows.

namespace viva {

// (VECTOR, VECTOR). An index may serve the first of these, and never the second.
inline constexpr std::string_view kSimilarity = "similarity";
inline constexpr std::string_view kExactSimilarity = "exact_similarity";
// (a row's cosine with each frame of a clip, the seconds into the clip of each). Its value takes
// the rows that follow, so a probe stands in for it.
inline constexpr std::string_view kClipSimilarity = "clip_similarity";

inline bool IsSimilarity(const Term& term) {
  return term.IsScalar(kSimilarity) || term.IsScalar(kExactSimilarity) ||
         term.IsScalar(kClipSimilarity);
}

inline const std::vector<double>& OffsetsOf(const Term& clip_similarity) {
  return clip_similarity.args[1]->constant.child(0).data().doubles;
}

}  // namespace viva
