#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "core/batch.h"
#include "core/term.h"
#include "store/catalog.h"

namespace viva {

// The steps of a plan. Their terms read the columns of the step's input by slot.
namespace step {

// The rows of a video table, video by video and in order of time; see columns.h.
struct Scan {
  const Table* table = nullptr;
  // Reads only columns that have one value a video. A video that it rejects is not touched.
  TermPtr video_filter;
  std::vector<bool> needed;  // By slot.
};

struct Values {
  Batch rows;
};

// The one step that runs functions: it gives `outputs` for the rows that pass `filter`, in order.
struct Evaluate {
  TermPtr filter;  // May be null.
  Terms outputs;
  // The IMAGE that calls read and that their results are stored by. With none, they go by value.
  std::optional<std::size_t> frame_slot;
  // If set, its value for the last row examined, passed or not, tells the next step how far we are.
  TermPtr horizon;
  // A later step may stop asking, so little should be computed ahead.
  bool may_stop_early = false;
};

// Groups by the first `keys` columns. Gives those, and then the aggregates.
struct Aggregate {
  std::size_t keys = 0;
  Terms aggregates;
};

// Merges the rows' own windows, which are column 0, into whole ones. Columns 1 up to `split_keys`
// split a window where they change; up to `keys` they show its first row. Gives those, and then
// the aggregates.
struct MergeWindows {
  std::size_t split_keys = 1;
  std::size_t keys = 1;
  Terms aggregates;
  double gap = 0;
  double min_duration = 0;
};

// Keeps the first row with each value of the first `keys` columns.
struct Distinct {
  std::size_t keys = 0;
};

// Stable.
struct Sort {
  struct Key {
    std::size_t slot = 0;
    SortDirection direction;
  };
  // Passes over a row that starts less than `gap` from one that sorts before it and is kept.
  struct Spacing {
    std::size_t window_slot = 0;
    double gap = 0;
  };

  std::vector<Key> keys;
  std::optional<std::size_t> wanted;  // No more rows than this will be asked for.
  std::optional<Spacing> spacing;
};

// Adds a column for each term, which is of kind kOver.
struct Over {
  Terms terms;
};

// Adds a column for each term, which is of kind kUnnest, and gives a row for each of their
// elements. The lists go side by side, with NULL for those that run out.
struct Unnest {
  Terms terms;
};

// The rows of each input in turn.
struct Union {};

struct Limit {
  std::optional<std::int64_t> count;
  std::int64_t offset = 0;
};

}  // namespace step

// A tree of steps. It points into the Catalog that it was made from.
struct Plan {
  std::variant<step::Values, step::Scan, step::Evaluate, step::Aggregate, step::MergeWindows,
               step::Distinct, step::Sort, step::Over, step::Unnest, step::Union, step::Limit>
      step;
  std::vector<Field> columns;
  std::vector<Plan> inputs;
};

}  // namespace viva
