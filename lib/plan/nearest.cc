#include "plan/nearest.h"

#include "core/similarity.h"
#include "core/status.h"

namespace viva {
namespace {

void ChooseIndex(const step::Sort& sort, Plan& input, const Vocabulary& vocabulary) {
  const auto* evaluate = std::get_if<step::Evaluate>(&input.step);
  auto* scan = evaluate ? std::get_if<step::Scan>(&input.inputs[0].step) : nullptr;
  const auto [slot, direction] = sort.keys[0];
  if (!scan || !sort.wanted || !direction.descending || direction.nulls_first) return;
  const Term& key = *evaluate->outputs[slot];
  if (!key.IsScalar(kSimilarity) || !key.args[1]->is_constant() || key.args[1]->constant.IsNull(0))
    return;
  for (const IndexEntry& index : scan->table->indexes) {
    const absl::StatusOr<TermPtr> vector = BindIndex(index, *scan->table, vocabulary);
    if (!vector.ok() || (*vector)->id != key.args[0]->id) continue;
    scan->nearest = {&index, *vector, key.args[1]->value().As<Value::Vector>(), *sort.wanted,
                     sort.spacing ? sort.spacing->gap : 0};
    return;
  }
}

void ChooseIndexesIn(Plan& plan, const Vocabulary& vocabulary) {
  if (const auto* sort = std::get_if<step::Sort>(&plan.step))
    ChooseIndex(*sort, plan.inputs[0], vocabulary);
  for (Plan& input : plan.inputs) ChooseIndexesIn(input, vocabulary);
}

}  // namespace

absl::StatusOr<TermPtr> BindIndex(const IndexEntry& index, const Table& table,
                                  const Vocabulary& vocabulary) {
  ASSIGN_OR_RETURN(const TermPtr column, BindDefinition(table, index.sql, vocabulary));
  ASSIGN_OR_RETURN(TermPtr vector, vocabulary.Apply({"VECTOR OF", {column}}));
  if (vector->has_call && !vector->has_aggregate && !vector->has_over_or_unnest) return vector;
  return QueryError("an index is on the frame, or on a VECTOR that a function makes from one row, ",
                    "and not on ", index.sql);
}

void ChooseIndexes(const Vocabulary& vocabulary, QueryPlan& plan) {
  for (Side& side : plan.sides) ChooseIndexesIn(side.rows, vocabulary);
  ChooseIndexesIn(plan.root, vocabulary);
}

}  // namespace viva
