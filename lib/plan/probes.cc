#include "plan/probes.h"

#include <algorithm>
#include <optional>

#include "core/similarity.h"
#include "core/status.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

// Where a column comes from, unchanged.
struct Origin {
  const step::Scan* scan = nullptr;  // Null if that cannot be told.
  std::size_t slot = 0;
};

Origin OriginOf(const Plan& plan, std::size_t slot, const QueryPlan& whole) {
  if (const auto* scan = std::get_if<step::Scan>(&plan.step)) return {scan, slot};
  if (const auto* evaluate = std::get_if<step::Evaluate>(&plan.step)) {
    const Term& output = *evaluate->outputs[slot];
    const bool passes_on =
        output.kind == Term::Kind::kInput && output.slot < plan.inputs[0].columns.size();
    return passes_on ? OriginOf(plan.inputs[0], output.slot, whole) : Origin();
  }
  if (plan.inputs.size() != 1 || std::holds_alternative<step::Aggregate>(plan.step) ||
      std::holds_alternative<step::MergeWindows>(plan.step) ||
      std::holds_alternative<step::Estimate>(plan.step)) {
    return {};
  }
  const std::size_t passed_on = plan.inputs[0].columns.size();
  if (slot < passed_on) return OriginOf(plan.inputs[0], slot, whole);
  const auto* join = std::get_if<step::Join>(&plan.step);
  return join
             ? OriginOf(whole.sides[whole.lookups[join->lookup].side].rows, slot - passed_on, whole)
             : Origin();
}

bool TakesSeveralRows(const Term& term) {
  return term.IsScalar(kClipSimilarity) || term.IsScalar(kTrack);
}

// Asks for the term's first argument on any row. None unless that reads just one scanned row, whose
// frame the input has.
std::optional<step::Probe> ProbeFor(const Term& term, const Plan& input, const QueryPlan& whole) {
  const step::Scan* scan = nullptr;
  bool reads_more = false;
  const TermPtr question = Rewrite(term.args[0], [&](const TermPtr& part) -> TermPtr {
    reads_more |= part->is_lookup() || TakesSeveralRows(*part);
    if (part->kind != Term::Kind::kInput) return nullptr;
    const Origin origin = OriginOf(input, part->slot, whole);
    if (!scan) scan = origin.scan;
    reads_more |= !origin.scan || origin.scan != scan;
    return InputTerm(origin.slot, {part->name, part->type});
  });
  for (std::size_t slot = 0; !reads_more && slot < input.columns.size(); ++slot) {
    const Origin origin = OriginOf(input, slot, whole);
    if (!origin.scan || (scan && origin.scan != scan) || origin.slot != kFrameSlot) continue;
    const bool tracks = term.IsScalar(kTrack);
    return step::Probe{.kind = tracks ? step::Probe::Kind::kTrack : step::Probe::Kind::kClip,
                       .table = origin.scan->table,
                       .question = std::make_shared<step::Evaluate>(
                           Standalone({.outputs = {question}}, kFrameSlot)),
                       .offsets = tracks ? std::vector<double>() : OffsetsOf(term),
                       .tracking = tracks ? TrackSettings::Of(term) : TrackSettings(),
                       .frame_slot = slot};
  }
  return std::nullopt;
}

absl::Status NoProbeFor(const Term& term) {
  if (term.IsScalar(kTrack)) {
    return QueryError("track follows detections that come from one row of a video table, and not ",
                      ToString(*term.args[0]), "; track first, and join or filter the result");
  }
  return QueryError("a clip is compared with the frames of a video table, or with a function ",
                    "of those alone, and not with ", ToString(*term.args[0]->args[0]->args[0]));
}

absl::Status AddProbes(step::Evaluate& evaluate, const Plan& input, const QueryPlan& whole) {
  absl::Status status;
  Terms probed;
  const auto to_probe = [&](const TermPtr& term) -> TermPtr {
    if (!TakesSeveralRows(*term)) return nullptr;
    std::optional<step::Probe> probe = ProbeFor(*term, input, whole);
    if (!probe) {
      status = NoProbeFor(*term);
      return term;
    }
    const std::size_t slot = probe->slot = input.columns.size() + Intern(probed, term);
    if (probed.size() > evaluate.probes.size()) evaluate.probes.push_back(*std::move(probe));
    return InputTerm(slot, {ToString(*term), term->type});
  };
  const auto convert = [&](TermPtr& root) {
    if (root && Contains(root, TakesSeveralRows)) root = Rewrite(root, to_probe);
  };
  convert(evaluate.filter);
  std::ranges::for_each(evaluate.outputs, convert);
  for (step::Probe& probe : evaluate.probes) probe.wanted = MayPass(evaluate.filter, probe.slot);
  return status;
}

absl::Status AddProbesIn(Plan& plan, const QueryPlan& whole) {
  if (auto* evaluate = std::get_if<step::Evaluate>(&plan.step)) {
    RETURN_IF_ERROR(AddProbes(*evaluate, plan.inputs[0], whole));
    // A row costs its whole block, so rows out of order would cost them all.
    auto* scan = std::get_if<step::Scan>(&plan.inputs[0].step);
    if (scan &&
        std::ranges::count(evaluate->probes, step::Probe::Kind::kTrack, &step::Probe::kind) > 0)
      scan->search.reset();
  }
  for (Plan& input : plan.inputs) RETURN_IF_ERROR(AddProbesIn(input, whole));
  return absl::OkStatus();
}

bool HasTracks(const Plan& plan) {
  const auto* evaluate = std::get_if<step::Evaluate>(&plan.step);
  return (evaluate && std::ranges::count(evaluate->probes, step::Probe::Kind::kTrack,
                                         &step::Probe::kind) > 0) ||
         std::ranges::any_of(plan.inputs, HasTracks);
}

}  // namespace

absl::Status PlanProbes(const Accuracy& accuracy, QueryPlan& plan) {
  for (Side& side : plan.sides) RETURN_IF_ERROR(AddProbesIn(side.rows, plan));
  RETURN_IF_ERROR(AddProbesIn(plan.root, plan));
  const bool is_exact =
      accuracy == Accuracy{.seed = accuracy.seed, .model_accuracy = accuracy.model_accuracy};
  if (is_exact ||
      (!HasTracks(plan.root) && std::ranges::none_of(plan.sides, HasTracks, &Side::rows)))
    return absl::OkStatus();
  return QueryError("tracking needs every row in turn, so it takes no ERROR, RECALL, PRECISION or ",
                    "BUDGET; for fewer calls, use a table with a lower fps");
}

}  // namespace viva
