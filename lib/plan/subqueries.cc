#include "plan/subqueries.h"

#include <algorithm>
#include <iterator>

#include "core/status.h"
#include "plan/steps.h"

namespace viva {

absl::StatusOr<TermPtr> BindIn(const TermPtr& value, const Subquery& subquery,
                               const Vocabulary& vocabulary, Lookups& lookups) {
  const auto exists_with = [&](const TermPtr& test) {
    Terms condition = subquery.condition;
    std::ranges::copy(Conjuncts(test), std::back_inserter(condition));
    return lookups.Exists(subquery.side, condition);
  };
  const auto is_null = [&](const TermPtr& term) { return vocabulary.Apply({"IS NULL", {term}}); };
  const TermPtr& candidate = subquery.outputs[0];
  ASSIGN_OR_RETURN(const TermPtr equal, vocabulary.Apply({"=", {AsOuter(value), candidate}}));
  ASSIGN_OR_RETURN(const TermPtr found, exists_with(equal));

  // Failing that, it is NULL if some comparison is. A list compares by its elements, if it has any.
  ASSIGN_OR_RETURN(TermPtr value_is_null, is_null(value));
  TermPtr is_compared = ConstantTerm(Type::Boolean(), true);
  if (value->type.is_list() && !candidate->type.is_list()) {
    ASSIGN_OR_RETURN(const TermPtr nulls, EachTerm(value, "x", is_null));
    ASSIGN_OR_RETURN(value_is_null, vocabulary.Apply({"=", {nulls, is_compared}}));
    ASSIGN_OR_RETURN(is_compared,
                     vocabulary.Apply({">=", {nulls, ConstantTerm(Type::Boolean(), false)}}));
  }
  ASSIGN_OR_RETURN(const TermPtr candidate_is_null, is_null(candidate));
  ASSIGN_OR_RETURN(const TermPtr has_null, exists_with(candidate_is_null));
  ASSIGN_OR_RETURN(const TermPtr has_any, exists_with(nullptr));
  const TermPtr null = ConstantTerm(Type::Boolean(), {});
  return vocabulary.Apply({"OR",
                           {found, Conjunction({has_null, is_compared, null}),
                            Conjunction({value_is_null, has_any, null})}});
}

}  // namespace viva
