#pragma once

#include <span>
#include <vector>

namespace viva {

// Untested rows that are about equally likely to be marked.
struct RowClass {
  double rows = 0;
  double chance = 0;
  double exposure = 0;  // The sum of theirs so far.
};

// The cheapest draws by which an ExposureBound is expected to show that few rows are marked.
struct AuditForecast {
  // Whether so few are expected to be marked that draws can show it. If not, the rest is for the
  // case that enough of them are found by other means.
  bool is_feasible = true;
  double draws = 0;  // Where it is not feasible, with a charge for finding those.
  double price = 0;  // The draws that one marked row fewer would spare.
  double level = 0;  // The exposure that each row needs.
  double draws_per_level = 0;
  // By class. Rows that are likely to be marked are drawn often, for small stakes.
  std::vector<float> stakes;
};

// `allowed` rows may be marked, and `allowance` is that of the bound.
AuditForecast ForecastAudit(std::span<const RowClass> classes, double allowed, double allowance);

}  // namespace viva
