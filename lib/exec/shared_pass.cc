#include "exec/shared_pass.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/status.h"
#include "exec/execute.h"
#include "plan/columns.h"
#include "plan/lookups.h"
#include "plan/steps.h"

namespace viva {
namespace {

struct FirstStep {
  const step::Scan* scan = nullptr;
  const step::Evaluate* evaluate = nullptr;
  std::size_t plan = 0;
};

bool LooksUp(const step::Evaluate& evaluate) {
  return std::ranges::any_of(TermsOf(evaluate), HasLookup);
}

// Whether its lookups can be given other numbers, and their sides be had for free.
bool CanMoveLookups(const step::Evaluate& evaluate, const QueryPlan& plan) {
  const auto in_lambda = [](const TermPtr& term) {
    return Contains(term, [](const Term& part) { return part.body && HasLookup(part.body); });
  };
  return std::ranges::none_of(TermsOf(evaluate), in_lambda) &&
         std::ranges::none_of(
             plan.lookups,
             [](const Lookup& lookup) { return lookup.rest && HasLookup(lookup.rest); }) &&
         std::ranges::none_of(plan.order,
                              [&](std::size_t side) { return HasCalls(plan.sides[side].rows); });
}

// Those that examine all their rows. A service's failures are not cached, and would be paid twice.
std::vector<FirstStep> ShareableSteps(const QueryPlan& plan) {
  std::vector<FirstStep> steps;
  bool samples = plan.budget.has_value();
  ForEachStep(plan, [&](const Plan& part) {
    samples |= std::holds_alternative<step::Estimate>(part.step);
    const auto* scan =
        part.inputs.empty() ? nullptr : std::get_if<step::Scan>(&part.inputs[0].step);
    if (!scan || scan->search || scan->nearest) return;
    const auto& evaluate = std::get<step::Evaluate>(part.step);
    const Terms calls = AllCallsIn(evaluate);
    if (calls.empty() || evaluate.may_stop_early ||
        std::ranges::any_of(
            calls,
            [](const TermPtr& call) { return call->function->signature().service.has_value(); }) ||
        std::ranges::any_of(evaluate.probes,
                            [](const step::Probe& probe) { return LooksUp(*probe.question); }) ||
        (LooksUp(evaluate) && !CanMoveLookups(evaluate, plan)))
      return;
    steps.push_back({scan, &evaluate});
  });
  return samples ? std::vector<FirstStep>() : steps;
}

// Builds one scan and one step that do the work of several on the same table.
class Merger {
 public:
  explicit Merger(const Table& table) : scan_{&table}, columns_(FrameColumns(table)) {}

  // The step's lookups have moved up by `first_lookup`.
  void Add(const FirstStep& first, std::size_t first_lookup) {
    const step::Evaluate& own = *first.evaluate;
    first_lookup_ = first_lookup;
    first_probe_ = merged_.probes.size();
    for (step::Probe probe : own.probes) {
      probe.slot += first_probe_;
      probe.wanted = Moved(probe.wanted);
      merged_.probes.push_back(std::move(probe));
    }
    const TermPtr passes =
        IsTrue(own.filter ? Moved(own.filter) : ConstantTerm(Type::Boolean(), true));
    Intern(merged_.outputs, passes);
    for (const TermPtr& output : own.outputs) {
      if (output && output->has_call) Intern(merged_.outputs, OnlyIf(passes, Moved(output)));
    }

    const Terms conjuncts = Conjuncts(Moved(first.scan->filter));
    if (video_filters_.empty()) common_ = conjuncts;
    std::erase_if(common_, [&](const TermPtr& term) {
      return std::ranges::count(conjuncts, term->id, &Term::id) == 0;
    });
    video_filters_.push_back(Moved(first.scan->video_filter));
  }

  Plan Finish() && {
    scan_.filter = Conjunction(common_);
    if (std::ranges::count(video_filters_, nullptr) == 0) {
      scan_.video_filter = video_filters_.size() == 1 ? video_filters_[0]
                                                      : MakeTerm({.kind = Term::Kind::kOr,
                                                                  .type = Type::Boolean(),
                                                                  .name = "OR",
                                                                  .args = video_filters_});
    }
    return Then({std::move(scan_), columns_}, Standalone(std::move(merged_), kFrameSlot));
  }

 private:
  TermPtr Moved(const TermPtr& root) const {
    if (!root) return nullptr;
    return Rewrite(root, [&](const TermPtr& term) -> TermPtr {
      const bool is_probe = term->kind == Term::Kind::kInput && term->slot >= columns_.size();
      if (!is_probe && !term->is_lookup()) return nullptr;
      Term moved = *term;
      moved.slot += is_probe ? first_probe_ : first_lookup_;
      for (TermPtr& arg : moved.args) arg = Moved(arg);
      return MakeTerm(std::move(moved));
    });
  }

  step::Scan scan_;
  const std::vector<Field> columns_;
  step::Evaluate merged_;
  Terms common_;  // The conjuncts that all have.
  Terms video_filters_;
  std::size_t first_lookup_ = 0;
  std::size_t first_probe_ = 0;
};

absl::Status RunTogether(const std::vector<FirstStep>& steps,
                         std::span<const QueryPlan* const> plans, QueryContext& context) {
  const auto tables = std::make_shared<JoinTables>();
  Merger merger(*steps[0].scan->table);
  for (const FirstStep& first : steps) {
    merger.Add(first, tables->by_lookup.size());
    if (!LooksUp(*first.evaluate)) continue;
    RETURN_IF_ERROR(HoldSides(*plans[first.plan], context));
    std::ranges::move(context.tables->by_lookup, std::back_inserter(tables->by_lookup));
  }
  context.tables = tables;
  return Drain(std::move(merger).Finish(), context, [](const Batch&) { return absl::OkStatus(); });
}

void Apportion(Stats work, const std::vector<std::string>& warnings,
               const std::vector<FirstStep>& steps, std::vector<Share>& shares) {
  for (const FirstStep& first : steps) {
    std::ranges::copy(warnings, std::back_inserter(shares[first.plan].warnings));
    for (const TermPtr& call : AllCallsIn(*first.evaluate)) {
      if (const auto made = work.calls.extract(call->name))
        shares[first.plan].stats.calls[call->name] += made.mapped();
    }
  }
  work.cached.clear();  // The queries count those themselves.
  AddStats(work, shares[steps[0].plan].stats);
}

}  // namespace

bool IsAllShareable(const QueryPlan& plan) {
  std::set<std::string> shared;
  for (const FirstStep& first : ShareableSteps(plan)) {
    for (const TermPtr& call : AllCallsIn(*first.evaluate)) shared.insert(CallKey(*call).digest);
  }
  bool all = !shared.empty();
  ForEachStep(plan, [&](const Plan& part) {
    const auto* evaluate = std::get_if<step::Evaluate>(&part.step);
    for (const TermPtr& call : evaluate ? AllCallsIn(*evaluate) : Terms())
      all &= shared.contains(CallKey(*call).digest);
  });
  return all;
}

absl::StatusOr<std::vector<Share>> RunSharedPass(std::span<const QueryPlan* const> plans,
                                                 std::size_t least, QueryContext& context) {
  std::map<const Table*, std::vector<FirstStep>> by_table;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    for (const FirstStep& first : ShareableSteps(*plans[i]))
      by_table[first.scan->table].push_back({first.scan, first.evaluate, i});
  }
  std::vector<Share> shares(plans.size());
  for (const auto& [table, steps] : by_table) {
    if (steps.size() < least) continue;
    const Stopwatch watch;
    context.monitor.progress = {};
    context.tally = context.whole_tally = std::make_shared<Tally>();
    RETURN_IF_ERROR(Executing(context, [&] { return RunTogether(steps, plans, context); }));
    Stats work = context.tally->stats();
    work.bytes_fetched += context.archive.files->network().TakeBytesFetched();
    work.seconds = watch.seconds();
    Apportion(std::move(work), context.tally->warnings(), steps, shares);
  }
  return shares;
}

void AddStats(const Stats& more, Stats& total) {
  for (const auto counts : {&Stats::calls, &Stats::cached, &Stats::failed}) {
    for (const auto& [function, count] : more.*counts) (total.*counts)[function] += count;
  }
  total.frames_decoded += more.frames_decoded;
  total.bytes_fetched += more.bytes_fetched;
  total.bytes_loaded += more.bytes_loaded;
  total.seconds += more.seconds;
  total.dollars += more.dollars;
}

void AddShare(const Stats& share, Stats& own) {
  for (const auto& [function, count] : share.calls) own.cached[function] -= count;
  std::erase_if(own.cached, [](const auto& entry) { return entry.second <= 0; });
  AddStats(share, own);
}

}  // namespace viva
