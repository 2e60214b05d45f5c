#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "core/bound_expr.h"
#include "core/labels.h"
#include "store/catalog.h"

namespace viva {

struct BoundSelect;

// What the binder knows of a source's columns beyond their types, so that corrections and labels
// hold through subqueries. For that, a subquery may give further columns, which have no name.
struct Lineage {
  // One read of a table that has corrections.
  struct Origin {
    // Rewrites the expression over the table's stored columns, without corrections. Null if it
    // reads anything else.
    ExprPtr Trace(const ExprPtr& expr) const;

    const Table* table = nullptr;
    std::size_t frame = 0;  // The slot of the row's frame. It is NULL in a row from elsewhere.
    std::map<std::size_t, ExprPtr> columns;  // By slot, as Trace gives them.
  };

  // The lineage of the table's stored columns.
  static Lineage Of(const Table& table);
  // The lineage of the outputs of a SELECT over these columns. Adds the unnamed outputs to it.
  Lineage Through(BoundSelect& select) const;

  // Merges in the lineage of other columns, each of which has moved to `slots[its old slot]`.
  void Add(const Lineage& other, const std::vector<std::size_t>& slots);

  // A test of whether a correction covers any column that `expr` reads. Null if none can.
  ExprPtr IsCorrected(const ExprPtr& expr) const;

  std::vector<Origin> origins;
  // From the slot of a column with corrections to the slots that are TRUE where one covers the row.
  std::multimap<std::size_t, std::size_t> corrected;
  std::map<std::size_t, LabelSetPtr> labels;
};

// The expression as it would be if no column had corrections.
ExprPtr WithoutCorrections(const ExprPtr& expr);

}  // namespace viva
