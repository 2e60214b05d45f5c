#pragma once

#include <set>
#include <string>
#include <string_view>

#include "plan/binder.h"

namespace viva {

// What a query looks at in the frames of one table.
struct Subject {
  ExprList detections;          // Over the table's stored columns.
  std::set<std::string> texts;  // The text constants in the same clauses, such as labels.
};

// Finds the outermost DETECTIONS in the select list, or else in the conditions, or else in a
// subquery. Only those count that take a call and fit the frame.
Subject SubjectOf(const QueryNode& query, const Table& table, const BindContext& bind_context);

// Whether the boxes are fractions of the whole, upright frame.
bool FitsTheFrame(const ExprPtr& detections);
// Whether such boxes also fit an image with these edits.
bool FitsTheFrame(std::string_view edits);

}  // namespace viva
