#pragma once

#include <string_view>
#include <vector>

#include "plan/table_functions/table_function.h"

namespace viva {

inline constexpr std::string_view kSighting = "a sighting";

// The call's rows, each repeated for every sighting of a track from it until the next row. The
// sighting is the column kSighting, of SightingType.
Query SightingsOf(const TableCall& call, const Expr& detections,
                  const std::vector<Expr>& options = {});

}  // namespace viva
