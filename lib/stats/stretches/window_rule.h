#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stats/outcome_table.h"
#include "stats/population.h"

namespace viva {

// One byte for each row, which is 1 for those in a set.
using RowMask = std::vector<std::uint8_t>;

// How rows merge into windows, of which the short ones are dropped. Times are in any one unit.
struct WindowRule {
  // Takes out the rows of the windows that are too short. Adding rows to a set never takes one out.
  void DropShort(RowMask& rows) const;

  // Rows of which every window that is long enough has one, in order.
  RowNumbers Looks() const;
  // The rows from `row` on, in a direction of -1 or 1, that end a window if they all miss.
  RowNumbers Break(std::uint32_t row, int side) const;

  // The `hits` whose window, among those of `rows`, does not have hits that span min_duration.
  RowMask Unsupported(const RowMask& hits, const RowMask& rows) const;
  // Rows that help to tell whether the windows of these hits are long enough. `possible` has the
  // rows that may yet be in such a window.
  RowNumbers Measure(const RowMask& hits, const RowMask& possible,
                     const OutcomeTable& outcomes) const;

  RowNumbers starts;           // The sorted rows that no window reaches from the row before.
  std::vector<double> begins;  // By row.
  std::vector<double> ends;
  double gap = 0;  // The longest that a window bridges.
  double min_duration = 0;
};

}  // namespace viva
