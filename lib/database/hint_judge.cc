#include "database/hint_judge.h"

#include <utility>

#include "core/status.h"
#include "plan/columns.h"
#include "plan/step_hinter.h"
#include "plan/steps.h"

namespace viva {
namespace {

// The outputs of a judging step.
enum JudgedSlot : std::uint8_t {
  kJudgedFrame,
  kWrongForward,
  kWrongBackward,
  kJudgedVideo,
  kJudgedNumber,
  kJudgedTime
};

void NoteWrongRow(const Batch& judged, std::size_t row, HintErrors& errors) {
  ++errors.count;
  if (errors.frames.size() == HintFindings::kMostFramesListed) return;
  errors.frames.emplace_back(
      Value::Struct{{"video", "frame_number", "time"},
                    {judged.columns[kJudgedVideo].Get(row), judged.columns[kJudgedNumber].Get(row),
                     judged.columns[kJudgedTime].Get(row)}});
}

}  // namespace

absl::StatusOr<HintFindings> HintJudge::FromCache(QueryContext& context) const {
  return Judge(Mode::kFromCache, std::nullopt, context);
}

absl::StatusOr<HintFindings> HintJudge::Check(FrameList frames, QueryContext& context) const {
  return Judge(Mode::kCheck, std::move(frames), context);
}

absl::StatusOr<HintFindings> HintJudge::Try(FrameList frames, QueryContext& context) const {
  const std::int64_t rows = std::ssize(frames);
  if (rule_.seconds > 0 &&
      (rule_.kind == Hint::Kind::kSuperset || rule_.kind == Hint::Kind::kExcludes)) {
    // WITHIN calls A on every neighbour of a row. These kinds only ever deny B, so that is spared
    // where B is FALSE or empty.
    const Type& type = rule_.target->type;
    ASSIGN_OR_RETURN(
        const TermPtr holds,
        Differs(ConstantTerm(type, type.is_list() ? Value(Value::List()) : false), rule_.target));
    const TermPtr frame = ColumnsOf({.columns = FrameColumns(table_)})[kFrameSlot];
    RETURN_IF_ERROR(RunOver(table_, {.outputs = {frame, Forgiving(holds)}},
                            std::exchange(frames, {}), context, [&](const Batch& batch) {
                              for (std::size_t row = 0; row < batch.size; ++row) {
                                if (batch.columns[1].IsNull(row) || batch.columns[1].IsTrue(row))
                                  frames.push_back(batch.columns[0].data().ints[row]);
                              }
                              return absl::OkStatus();
                            }));
  }
  ASSIGN_OR_RETURN(HintFindings findings, Judge(Mode::kTry, std::move(frames), context));
  findings.rows = rows;
  return findings;
}

absl::StatusOr<HintFindings> HintJudge::Judge(Mode mode, std::optional<FrameList> only,
                                              QueryContext& context) const {
  ASSIGN_OR_RETURN(step::Evaluate step, StepFor(mode));
  HintFindings findings;
  RETURN_IF_ERROR(
      RunOver(table_, std::move(step), std::move(only), context, [&](const Batch& judged) {
        const Column& forward = judged.columns[kWrongForward];
        const Column& backward = judged.columns[kWrongBackward];
        for (std::size_t row = 0; row < judged.size; ++row) {
          if (forward.IsTrue(row)) {
            NoteWrongRow(judged, row, findings.forward);
          } else if (backward.IsTrue(row)) {
            NoteWrongRow(judged, row, findings.backward);
          } else if (forward.IsNull(row) || backward.IsNull(row)) {
            findings.open.push_back(judged.columns[kJudgedFrame].data().ints[row]);
          }
        }
        findings.rows += static_cast<std::int64_t>(judged.size);
        return absl::OkStatus();
      }));
  return findings;
}

absl::StatusOr<step::Evaluate> HintJudge::StepFor(Mode mode) const {
  const TermPtr open = ConstantTerm(Type::Boolean(), {});
  const TermPtr right = ConstantTerm(Type::Boolean(), false);
  const Terms stored = ColumnsOf({.columns = FrameColumns(table_)});
  step::Evaluate step;
  StepHinter hinter(table_, {}, vocabulary_, stored, step);

  Rule rule = rule_;
  rule.named = true;
  if (mode == Mode::kFromCache && rule.seconds > 0) rule.premise = IfKnown(rule.premise);
  TermPtr premise = hinter.PremiseOf(rule);
  if (rule.kind == Hint::Kind::kProxy && premise->type.is_number()) {
    ASSIGN_OR_RETURN(premise,
                     vocabulary_.Apply({">", {premise, ConstantTerm(Type::Double(), 0.5)}}));
  }
  const TermPtr said = hinter.Said(rule, premise);
  ASSIGN_OR_RETURN(const TermPtr is_silent, vocabulary_.Apply({"IS NULL", {said}}));
  ASSIGN_OR_RETURN(const TermPtr lacks_premise, vocabulary_.Apply({"IS NULL", {premise}}));
  ASSIGN_OR_RETURN(const TermPtr differs, Differs(said, rule.target));
  Terms cases = {is_silent, right, differs};
  // What is gathered from neighbours is NULL where the cache lacks some of them.
  if (mode == Mode::kFromCache && rule.seconds > 0)
    cases.insert(cases.begin(), {lacks_premise, open});
  ASSIGN_OR_RETURN(TermPtr forward, vocabulary_.Apply({"CASE", cases}));

  TermPtr backward = right;
  if (IsReversible(rule, hint_)) {
    const Rule reversed{rule.kind, rule.target, rule.premise};
    ASSIGN_OR_RETURN(const TermPtr says_nothing,
                     vocabulary_.Apply({"IS NULL", {hinter.Said(reversed, rule.target)}}));
    ASSIGN_OR_RETURN(const TermPtr decides, vocabulary_.Apply({"NOT", {says_nothing}}));
    ASSIGN_OR_RETURN(backward, vocabulary_.Apply({"CASE", {lacks_premise, decides, right}}));
  }
  for (TermPtr* verdict : {&forward, &backward}) {
    if (mode == Mode::kFromCache) *verdict = IfKnown(*verdict);
    if (mode == Mode::kTry) *verdict = Forgiving(*verdict);
  }
  step.outputs = {stored[kFrameSlot],       forward,          backward, stored[kVideoSlot],
                  stored[kFrameNumberSlot], stored[kTimeSlot]};
  return step;
}

absl::StatusOr<TermPtr> HintJudge::Differs(const TermPtr& said, const TermPtr& truth) const {
  Terms both = {said, truth};
  // All that a SUPERSET says of a list is that it is empty.
  if (rule_.kind == Hint::Kind::kSuperset && truth->type.is_list()) {
    for (TermPtr& term : both) {
      ASSIGN_OR_RETURN(term, vocabulary_.Apply({"len", {term}}));
    }
  }
  return vocabulary_.Apply({"IS DISTINCT FROM", both});
}

}  // namespace viva
