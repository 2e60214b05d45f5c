#include "plan/nearest.h"

#include "core/similarity.h"
#include "core/status.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

using Kind = Term::Kind;

// The one input that the term reads, if that is a frame.
TermPtr OnlyFrameIn(const TermPtr& root) {
  Terms read;
  Walk(root, [&](const TermPtr& term) {
    if (term->kind == Kind::kInput || term->is_lookup()) Intern(read, term);
  });
  const bool is_frame =
      read.size() == 1 && read[0]->kind == Kind::kInput && read[0]->type == Type::Image();
  return is_frame ? read[0] : nullptr;
}

// The table that a column of frames comes from. Null if that cannot be told.
const Table* TableBehind(const Plan& plan, std::size_t slot, const QueryPlan& whole) {
  if (const auto* scan = std::get_if<step::Scan>(&plan.step)) return scan->table;
  if (const auto* evaluate = std::get_if<step::Evaluate>(&plan.step)) {
    const Term& output = *evaluate->outputs[slot];
    return output.kind == Kind::kInput ? TableBehind(plan.inputs[0], output.slot, whole) : nullptr;
  }
  if (plan.inputs.size() != 1 || std::holds_alternative<step::Aggregate>(plan.step) ||
      std::holds_alternative<step::MergeWindows>(plan.step) ||
      std::holds_alternative<step::Estimate>(plan.step)) {
    return nullptr;
  }
  const std::size_t passed_on = plan.inputs[0].columns.size();
  if (slot < passed_on) return TableBehind(plan.inputs[0], slot, whole);
  const auto* join = std::get_if<step::Join>(&plan.step);
  return join ? TableBehind(whole.sides[whole.lookups[join->lookup].side].rows, slot - passed_on,
                            whole)
              : nullptr;
}

absl::Status ProbeForClips(step::Evaluate& evaluate, const Plan& input, const QueryPlan& whole) {
  absl::Status status;
  Terms clips;
  const auto to_probe = [&](const TermPtr& term) -> TermPtr {
    if (!term->IsScalar(kClipSimilarity)) return nullptr;
    const TermPtr frame = OnlyFrameIn(term);
    const Table* table = frame ? TableBehind(input, frame->slot, whole) : nullptr;
    if (!table) {
      status =
          QueryError("a clip is compared with the frames of a video table, or with a function ",
                     "of those alone, and not with ", ToString(*term->args[0]->args[0]->args[0]));
      return term;
    }
    const std::size_t slot = input.columns.size() + Intern(clips, term);
    if (clips.size() > evaluate.probes.size()) {
      const Terms as_scanned(frame->slot + 1, InputTerm(kFrameSlot, {"frame", Type::Image()}));
      evaluate.probes.push_back(
          {.kind = step::Probe::Kind::kClip,
           .table = table,
           .question = std::make_shared<step::Evaluate>(
               Standalone({.outputs = {Substitute(term->args[0], as_scanned)}}, kFrameSlot)),
           .offsets = OffsetsOf(*term),
           .frame_slot = frame->slot,
           .slot = slot});
    }
    return InputTerm(slot, {ToString(*term), term->type});
  };
  const auto convert = [&](TermPtr& root) {
    if (root && Contains(root, [](const Term& term) { return term.IsScalar(kClipSimilarity); }))
      root = Rewrite(root, to_probe);
  };
  convert(evaluate.filter);
  std::ranges::for_each(evaluate.outputs, convert);
  for (step::Probe& probe : evaluate.probes) probe.wanted = MayPass(evaluate.filter, probe.slot);
  return status;
}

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

absl::Status Visit(Plan& plan, const QueryPlan& whole, const Vocabulary& vocabulary) {
  if (auto* evaluate = std::get_if<step::Evaluate>(&plan.step))
    RETURN_IF_ERROR(ProbeForClips(*evaluate, plan.inputs[0], whole));
  if (const auto* sort = std::get_if<step::Sort>(&plan.step))
    ChooseIndex(*sort, plan.inputs[0], vocabulary);
  for (Plan& input : plan.inputs) RETURN_IF_ERROR(Visit(input, whole, vocabulary));
  return absl::OkStatus();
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

absl::Status PlanSimilarity(const Vocabulary& vocabulary, QueryPlan& plan) {
  for (Side& side : plan.sides) RETURN_IF_ERROR(Visit(side.rows, plan, vocabulary));
  return Visit(plan.root, plan, vocabulary);
}

}  // namespace viva
