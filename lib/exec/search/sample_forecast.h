#pragma once

#include <cstddef>

#include "exec/operator.h"

// A dry run has no proxy scores and makes up its answers, so a sampler that followed them would
// tell nothing of its cost. These formulas say how much it is to test there instead. They record
// what they assume in the context's metrics.

namespace viva {

// The share of the rows that a forecast takes to match.
inline constexpr double kAssumedShareOfMatches = 0.05;

// The rows of a search for a RECALL or a PRECISION, as far as a dry run has scanned them.
struct CertifiedRows {
  Rows open;     // Those that pass the conditions that take no call.
  Rows unknown;  // Those of them that the cache does not settle.
  std::size_t known_hits = 0;
  double seconds_each = 0;  // Needed only with a min_duration.
};

struct CertifiedForecast {
  Rows tested;
  Rows selected;
};
CertifiedForecast ForecastCertified(const node::Search& search, const CertifiedRows& rows,
                                    const QueryContext& context);

// The sample that an estimate over frames has drawn in a dry run.
struct DrySample {
  std::size_t rows = 0;  // Those that it could draw from.
  std::size_t draws = 0;
  double usual_draws = 0;  // What its error takes if the values vary as they usually do.
};
// The rows to add to it. There are none unless it adds up made-up numbers, which vary too little.
Rows ForecastFurtherDraws(const node::Estimate& estimate, const DrySample& sample,
                          const QueryContext& context);

// Blocks whose rows take as many calls as an estimate of events would make among `unknown`.
Rows ForecastEventBlocks(const node::Estimate& estimate, const Rows& unknown,
                         const QueryContext& context);

}  // namespace viva
