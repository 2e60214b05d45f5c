#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "stats/stretches/audit_forecast.h"
#include "stats/stretches/certifier.h"
#include "stats/stretches/chance_class.h"

namespace viva {

// The rows to select, if the predictions are right, and the audits that would certify them.
struct SelectionPlan {
  RowMask rows;  // Complete.
  AuditForecast precision;
  AuditForecast recall;  // Without a recall to certify, it has only a price.
  double expected_hits = 0;
};

struct PlanGoal {
  double precision = 1;
  // With a recall of 1, every possible row is selected.
  std::optional<double> recall{};
  double price_of_missed = 0;  // Without a recall, the tests that one more hit is worth.
};

// Selects the rows above the chance at which the audits are forecast to take the fewest draws. So
// it pads the stretches for as long as a wrong row costs less than a missed one. `chances` is by
// class, and `classes` by row. It keeps the rows of the `last` plan, if any, unless others are
// cheaper, since rows that change sides must be audited anew.
SelectionPlan PlanRowsToSelect(const Certifier& certifier, std::span<const ChanceClass> classes,
                               std::span<const double> chances, const PlanGoal& goal, RowMask last);

}  // namespace viva
