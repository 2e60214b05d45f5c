#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "core/labels.h"
#include "core/term.h"
#include "store/catalog.h"

namespace viva {

struct BoundSelect;

// What the binder knows of a source's columns beyond their types, so that corrections and labels
// hold through subqueries. For that, a subquery may give further columns, which have no name.
struct Lineage {
  // One read of a table that has corrections.
  struct Origin {
    // The term over the table's stored columns, without corrections. Null if it reads anything
    // else.
    TermPtr Trace(const TermPtr& term) const;

    const Table* table = nullptr;
    std::size_t frame = 0;  // The slot of the row's frame. It is NULL in a row from elsewhere.
    std::map<std::size_t, TermPtr> columns;  // By slot, as Trace gives them.
  };

  // Of the table's stored columns.
  static Lineage Of(const Table& table);
  // Of the outputs of a SELECT over these columns. It adds the outputs that have no name.
  Lineage Through(BoundSelect& select) const;

  // Takes in that of other columns, each of which now lies at `slots[its own slot]`.
  void Add(const Lineage& other, const std::vector<std::size_t>& slots);

  // Whether a correction covers any column that the term reads. Null if none has any.
  TermPtr IsCorrected(const TermPtr& term) const;

  std::vector<Origin> origins;
  // For a column with corrections, those that are TRUE where one covers the row.
  std::multimap<std::size_t, std::size_t> corrected;
  std::map<std::size_t, LabelSetPtr> labels;
};

// The term as it would be if no column had corrections.
TermPtr WithoutCorrections(const TermPtr& term);

}  // namespace viva
