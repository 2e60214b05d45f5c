#pragma once

#include <string_view>

#include "core/term.h"

namespace viva {

// The registry's binding that puts a column's corrections over its definition. It takes that, the
// frame, and the names of the table and the column.
inline constexpr std::string_view kWithCorrections = "WITH CORRECTIONS";

// The scalar within such a term that says whether a correction covers the row.
inline constexpr std::string_view kIsCorrected = "is corrected";

// Whether a correction covers any column that the term reads. Null if none has any.
inline TermPtr IsCorrected(const TermPtr& term) {
  Terms tests;
  Walk(term, [&](const TermPtr& part) {
    if (part->IsScalar(kIsCorrected)) Intern(tests, part);
  });
  if (tests.size() < 2) return tests.empty() ? nullptr : tests[0];
  return MakeTerm({.kind = Term::Kind::kOr, .type = Type::Boolean(), .name = "OR", .args = tests});
}

}  // namespace viva
