#pragma once

#include <set>
#include <string>
#include <string_view>

#include "plan/binder.h"

namespace viva {

// What a query looks at in the frames of one table.
struct Subject {
  Terms detections;             // Over the table's stored columns.
  std::set<std::string> texts;  // The constants that stand in the same tests.
};

// The outermost DETECTIONS that the query selects, or else that it tests, or else that a subquery
// does. Only those that take a call and fit the frame count.
Subject SubjectOf(const QueryNode& query, const Table& table, const Vocabulary& vocabulary);

// Whether the boxes are fractions of the whole, upright frame.
bool FitsTheFrame(const TermPtr& detections);
// Whether such boxes also fit an image with these edits.
bool FitsTheFrame(std::string_view edits);

}  // namespace viva
