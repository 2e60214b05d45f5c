#pragma once

#include <string_view>

#include "core/term.h"

namespace viva {

// The registry's binding that puts a column's corrections over its definition. It takes that, the
// frame, and the names of the table and the column.
inline constexpr std::string_view kWithCorrections = "WITH CORRECTIONS";

// The scalar within such a term that says whether a correction covers the row.
inline constexpr std::string_view kIsCorrected = "is corrected";

// The scalar that gives the value where one does.
inline constexpr std::string_view kAmended = "amended";

// Such a term is a CASE of those two, for each table that the row may be of, and else the
// definition.
inline bool IsCorrectedValue(const Term& term) {
  return term.kind == Term::Kind::kCase && term.args.size() > 1 &&
         term.args[0]->IsScalar(kIsCorrected) && term.args[1]->IsScalar(kAmended);
}

// Whether a correction covers any column that the term reads. Null if none has any.
// `tests` may hold those for columns that an earlier step computed.
inline TermPtr IsCorrected(const TermPtr& term, Terms tests = {}) {
  Walk(term, [&](const TermPtr& part) {
    if (part->IsScalar(kIsCorrected)) Intern(tests, part);
  });
  if (tests.size() < 2) return tests.empty() ? nullptr : tests[0];
  return MakeTerm({.kind = Term::Kind::kOr, .type = Type::Boolean(), .name = "OR", .args = tests});
}

}  // namespace viva
