#include "optimizer/hint_judge.h"

#include <utility>

#include "core/status.h"
#include "plan/columns.h"
#include "plan/node_hinter.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// The outputs of the node that NodeFor makes.
enum Judged : std::uint8_t { kFrame, kForward, kBackward, kVideo, kNumber, kTime };

void NoteWrongRow(const Batch& judged, std::size_t row, HintErrors& errors) {
  ++errors.count;
  if (errors.frames.size() == HintFindings::kMostFramesListed) return;
  errors.frames.emplace_back(Value::Struct{
      {"video", "frame_number", "time"},
      {judged.columns[Judged::kVideo].Get(row), judged.columns[Judged::kNumber].Get(row),
       judged.columns[Judged::kTime].Get(row)}});
}

}  // namespace

absl::StatusOr<HintFindings> HintJudge::Try(FrameList frames, QueryContext& context) const {
  const std::int64_t rows = std::ssize(frames);
  if (rule_.seconds > 0 &&
      (rule_.kind == Hint::Kind::kSuperset || rule_.kind == Hint::Kind::kExcludes)) {
    // WITHIN calls A on every neighbour of a row. These kinds only ever deny B, so that is spared
    // where B is FALSE or empty.
    const Type& type = rule_.target->type;
    ASSIGN_OR_RETURN(
        const ExprPtr holds,
        Differs(ConstantExpr(type, type.is_list() ? Value(Value::List()) : false), rule_.target));
    const auto keep = [&](const Batch& batch) {
      for (std::size_t row = 0; row < batch.size; ++row) {
        if (batch.columns[1].IsNull(row) || batch.columns[1].IsTrue(row))
          frames.push_back(batch.columns[0].data().ints[row]);
      }
      return absl::OkStatus();
    };
    const ExprList outputs = {FrameInputs(table_)[kFrameSlot], NullOnError(holds)};
    RETURN_IF_ERROR(
        RunOver(table_, {.outputs = outputs}, std::exchange(frames, {}), context, keep));
  }
  ASSIGN_OR_RETURN(HintFindings findings, Judge(Mode::kTry, std::move(frames), context));
  findings.rows = rows;
  return findings;
}

absl::StatusOr<HintFindings> HintJudge::Judge(Mode mode, std::optional<FrameList> only,
                                              QueryContext& context) const {
  ASSIGN_OR_RETURN(node::Evaluate node, NodeFor(mode));
  HintFindings findings;
  const auto count = [&](const Batch& judged) {
    const Column& forward = judged.columns[Judged::kForward];
    const Column& backward = judged.columns[Judged::kBackward];
    for (std::size_t row = 0; row < judged.size; ++row) {
      if (forward.IsTrue(row)) {
        NoteWrongRow(judged, row, findings.forward);
      } else if (backward.IsTrue(row)) {
        NoteWrongRow(judged, row, findings.backward);
      } else if (forward.IsNull(row) || backward.IsNull(row)) {
        findings.open.push_back(judged.columns[Judged::kFrame].data().ints[row]);
      }
    }
    findings.rows += static_cast<std::int64_t>(judged.size);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunOver(table_, std::move(node), std::move(only), context, count));
  return findings;
}

absl::StatusOr<node::Evaluate> HintJudge::NodeFor(Mode mode) const {
  const ExprPtr open = ConstantExpr(Type::Boolean(), {});
  const ExprPtr right = ConstantExpr(Type::Boolean(), false);
  const ExprList stored = FrameInputs(table_);
  node::Evaluate node;
  NodeHinter hinter(table_, {}, bind_context_, stored, node);

  BoundHint rule = rule_;
  rule.named = true;
  if (mode == Mode::kFromCache && rule.seconds > 0) rule.premise = IfKnown(rule.premise);
  ExprPtr premise = hinter.PremiseOf(rule);
  if (rule.kind == Hint::Kind::kProxy && premise->type.is_number()) {
    ASSIGN_OR_RETURN(premise,
                     bind_context_.Apply({">", {premise, ConstantExpr(Type::Double(), 0.5)}}));
  }
  const ExprPtr said = hinter.Said(rule, premise);
  ASSIGN_OR_RETURN(const ExprPtr is_silent, bind_context_.Apply({"IS NULL", {said}}));
  ASSIGN_OR_RETURN(const ExprPtr lacks_premise, bind_context_.Apply({"IS NULL", {premise}}));
  ASSIGN_OR_RETURN(const ExprPtr differs, Differs(said, rule.target));
  ExprList cases = {is_silent, right, differs};
  // What is gathered from neighbours is NULL where the cache lacks some of them.
  if (mode == Mode::kFromCache && rule.seconds > 0)
    cases.insert(cases.begin(), {lacks_premise, open});
  ASSIGN_OR_RETURN(ExprPtr forward, bind_context_.Apply({"CASE", cases}));

  ExprPtr backward = right;
  if (IsReversible(rule, hint_)) {
    const BoundHint reversed{rule.kind, rule.target, rule.premise};
    ASSIGN_OR_RETURN(const ExprPtr says_nothing,
                     bind_context_.Apply({"IS NULL", {hinter.Said(reversed, rule.target)}}));
    ASSIGN_OR_RETURN(const ExprPtr decides, bind_context_.Apply({"NOT", {says_nothing}}));
    ASSIGN_OR_RETURN(backward, bind_context_.Apply({"CASE", {lacks_premise, decides, right}}));
  }
  for (ExprPtr* verdict : {&forward, &backward}) {
    if (mode == Mode::kFromCache) *verdict = IfKnown(*verdict);
    if (mode == Mode::kTry) *verdict = NullOnError(*verdict);
  }
  node.outputs = {stored[kFrameSlot],       forward,          backward, stored[kVideoSlot],
                  stored[kFrameNumberSlot], stored[kTimeSlot]};
  return node;
}

absl::StatusOr<ExprPtr> HintJudge::Differs(const ExprPtr& said, const ExprPtr& truth) const {
  ExprList both = {said, truth};
  // All that a SUPERSET says of a list is that it is empty.
  if (rule_.kind == Hint::Kind::kSuperset && truth->type.is_list()) {
    for (ExprPtr& expr : both) {
      ASSIGN_OR_RETURN(expr, bind_context_.Apply({"len", {expr}}));
    }
  }
  return bind_context_.Apply({"IS DISTINCT FROM", both});
}

}  // namespace viva
