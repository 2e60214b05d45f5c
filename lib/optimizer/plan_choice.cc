#include "optimizer/plan_choice.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "optimizer/accuracy.h"
#include "optimizer/cached_proxies.h"
#include "optimizer/hint_validation.h"
#include "optimizer/samples.h"
#include "optimizer/word_proxies.h"
#include "plan/nodes.h"
#include "plan/planner.h"

namespace viva {
namespace {

// Plans are compared on fewer rows than EXPLAIN looks at, since every hinted query pays for it.
constexpr DryRun::Options kComparison{.most_rows = 16'384,
                                      .unmeasured_seconds = kUnmeasuredSeconds};
// With more hints than this, they are dropped one at a time instead of in every combination.
constexpr std::size_t kMostHintsCombined = 3;

// How much slower a plan with fewer hints may be, and still be taken. An exact answer is worth a
// little time. But a forecast cannot tell where a LIMIT will be met, or how far WITHIN will spread
// what a function has yet to give.
double ToleranceFor(const QueryPlan& plan) {
  bool is_unsure = !NodesOfType<node::Limit>(plan).empty();
  for (const auto* scan : NodesOfType<node::Scan>(plan)) is_unsure |= scan->search.has_value();
  for (const auto* evaluate : NodesOfType<node::Evaluate>(plan)) {
    for (const auto& op : evaluate->temporal_ops) is_unsure |= !AllCallsIn(*op.subplan).empty();
  }
  return is_unsure ? 0.85 : 1.02;
}

std::string DescribeHints(const HintNames& hints) {
  return hints.empty() ? "with no general hint" : "with " + absl::StrJoin(hints, ", ");
}

class PlanChooser {
 public:
  PlanChooser(StatementBinder& binder, QueryContext& context, const Query& query,
              double hourly_price, const ChoiceOptions& options)
      : binder_(binder),
        context_(context),
        query_(query),
        hourly_price_(hourly_price),
        options_(options) {}

  absl::StatusOr<ChosenPlan> Choose() && {
    if (const auto least = NodeOf(query_).settings.accuracy.model_accuracy)
      RETURN_IF_ERROR(ChooseModels(*least));
    // Any mistake in the query shows before a model is downloaded for it, and none is downloaded
    // for a hint that does not apply.
    ASSIGN_OR_RETURN(const QueryPlan checked, PlanWith(std::nullopt, BindMode::kCheckTypes));
    scanned_ = TablesScanned(checked);
    HintNames general;
    if (options_.hints == HintUse::kNamedAndGeneral) {
      ordering_ = HintsIn(checked).ordering;
      ASSIGN_OR_RETURN(general, ChooseValidHints(checked));
    }
    ASSIGN_OR_RETURN(chosen_.plan, PlanWith(general, options_.mode));
    return std::move(chosen_);
  }

 private:
  using Prices = std::map<HintNames, ChosenPlan::Rejected>;

  BindContext BindContextFor(BindMode mode) const {
    const BindContext plain = binder_.ContextFor(mode, scanned_);
    BindContext served = plain;
    for (const AccuracyEntry& choice : chosen_.models) {
      const auto binding = plain.registry.find(choice.model);
      if (binding == plain.registry.end()) continue;
      served.registry[choice.function] = [name = binding->first,
                                          bind = binding->second](CallSite site) {
        site.name = name;
        return bind(site);
      };
    }
    return served;
  }

  absl::StatusOr<QueryPlan> PlanWith(std::optional<HintNames> general, BindMode mode) const {
    if (general) general->insert(ordering_.begin(), ordering_.end());
    PlanOptions options{options_.convert_to, std::move(general), forward_only_, hourly_price_,
                        options_.root_may_search};
    const auto check_types = [this] { return BindContextFor(BindMode::kCheckTypes); };
    if (scanned_) {
      options.extra_rules = {CachedProxiesRule(context_.store().results, check_types),
                             WordProxiesRule(context_, check_types)};
    }
    return binder_.Prepared(
        [&] { return PlanQuery(query_, *context_.catalog(), BindContextFor(mode), options); });
  }

  absl::StatusOr<ChosenPlan::Rejected> Price(std::string description, const HintNames& general) {
    ASSIGN_OR_RETURN(const QueryPlan plan, PlanWith(general, options_.mode));
    ASSIGN_OR_RETURN(const PlanCost cost, Forecast(plan, context_, kComparison));
    return ChosenPlan::Rejected{std::move(description), cost.Calls(), cost.seconds,
                                cost.is_partial};
  }

  HintNames UnnamedHintsIn(const QueryPlan& plan) const {
    HintNames hints = HintsIn(plan).deciding;
    std::erase_if(hints, [&](const auto& hint) { return IsNamed(NodeOf(query_).settings, hint); });
    return hints;
  }

  // Validation reads the whole table's cache and may make calls, so only hints that would be chosen
  // go through it. If it rules one out, or changes its direction, the choice is made again.
  absl::StatusOr<HintNames> ChooseValidHints(const QueryPlan& with_all) {
    HintNames candidates = UnnamedHintsIn(with_all);
    if (candidates.empty()) return candidates;
    const auto restrict = [&](const std::string& hint, HintValidator& validator) {
      RestrictHint(hint, validator.verdict());
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(ForEachValidator(candidates, BindMode::kCheckTypes, restrict));
    HintNames validated;
    const std::size_t rejected_models = chosen_.rejected.size();
    while (true) {
      chosen_.rejected.resize(rejected_models);
      if (!chosen_.unused_hints.empty() || !forward_only_.empty()) {
        std::erase_if(candidates,
                      [&](const auto& hint) { return chosen_.unused_hints.contains(hint); });
        ASSIGN_OR_RETURN(const QueryPlan plan, PlanWith(candidates, BindMode::kCheckTypes));
        candidates = UnnamedHintsIn(plan);
      }
      if (candidates.empty()) return candidates;
      Prices priced;
      ASSIGN_OR_RETURN(HintNames best, ChooseHints(candidates, ToleranceFor(with_all), priced));
      const std::size_t restrictions = chosen_.unused_hints.size() + forward_only_.size();
      const auto validate = [&](const std::string& hint, HintValidator& validator) {
        if (validated.contains(hint)) return absl::OkStatus();
        return Validate(hint, validator, priced.at({}), priced.at(best));
      };
      RETURN_IF_ERROR(ForEachValidator(best, options_.mode, validate));
      validated.insert(best.begin(), best.end());
      if (chosen_.unused_hints.size() + forward_only_.size() > restrictions) continue;
      priced.erase(best);
      for (auto& [hints, other] : priced) chosen_.rejected.push_back(std::move(other));
      return best;
    }
  }

  absl::Status ForEachValidator(
      const HintNames& hints, BindMode mode,
      absl::FunctionRef<absl::Status(const std::string&, HintValidator&)> visit) const {
    // A hint speaks of the models that WITH MODEL ACCURACY chose, as it does in the plan.
    const BindContext bind_context = BindContextFor(mode);
    for (const Table* table : context_.catalog()->AllTables()) {
      if (!scanned_ || std::ranges::count(*scanned_, table) == 0) continue;
      for (const HintEntry& hint : table->hints) {
        if (!hints.contains(hint.name)) continue;
        absl::StatusOr<BoundHint> rule =
            binder_.Prepared([&] { return BindHint(hint, *table, bind_context); });
        if (rule.status().code() == kStopped) return rule.status();
        if (!rule.ok()) continue;  // Planning passes over it too.
        HintValidator validator(context_.store().statistics, *table, hint, *std::move(rule),
                                bind_context);
        RETURN_IF_ERROR(visit(hint.name, validator));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Validate(const std::string& hint, HintValidator& validator,
                        const ChosenPlan::Rejected& plain, const ChosenPlan::Rejected& hinted) {
    const bool needs_no_call = !hinted.is_partial && hinted.calls.count == 0;
    const bool has_budget = HasBudget(NodeOf(query_).settings.accuracy);
    const bool saves_nothing = hinted.calls.count == plain.calls.count &&
                               hinted.calls.seconds >= 0.99 * plain.calls.seconds;
    const bool trial_pays = options_.is_micro_batch || needs_no_call || plain.is_partial ||
                            hinted.is_partial ||
                            (plain.calls.count > kHintTrialRows && !saves_nothing);
    const bool would_try = trial_pays && !has_budget;
    ASSIGN_OR_RETURN(const auto trial,
                     validator.Validate(would_try && options_.mode == BindMode::kRun,
                                        options_.is_micro_batch, context_));
    if (trial == HintValidator::Trial::kDue && !would_try)
      chosen_.unused_hints[hint] = "it has yet to be tried";
    // If the cache alone answers with the hint, and B cannot be run, there is no other answer.
    if (trial == HintValidator::Trial::kFailed && !needs_no_call)
      chosen_.unused_hints[hint] = "it cannot be tried";
    RestrictHint(hint, validator.verdict());
    if (validator.verdict() == HintValidator::Verdict::kContradicted &&
        options_.mode == BindMode::kRun)
      chosen_.contradicted_hints.push_back(hint);
    return absl::OkStatus();
  }

  void RestrictHint(const std::string& hint, HintValidator::Verdict verdict) {
    if (verdict == HintValidator::Verdict::kHoldsForward) forward_only_.insert(hint);
    if (verdict == HintValidator::Verdict::kContradicted)
      chosen_.unused_hints[hint] = "a known row contradicts it";
  }

  // `priced` gets the plans that were considered.
  absl::StatusOr<HintNames> ChooseHints(const HintNames& all, double tolerance, Prices& priced) {
    const auto price = [&](const HintNames& hints) -> absl::StatusOr<ChosenPlan::Rejected> {
      if (!priced.contains(hints)) {
        ASSIGN_OR_RETURN(priced[hints], Price(DescribeHints(hints), hints));
      }
      return priced[hints];
    };
    ASSIGN_OR_RETURN(const auto plain, price({}));
    if (plain.calls.count == 0 && !plain.is_partial) return HintNames();
    ASSIGN_OR_RETURN(const auto hinted, price(all));

    HintNames best = all;
    const auto consider = [&](const HintNames& fewer) -> absl::Status {
      ASSIGN_OR_RETURN(const auto other, price(fewer));
      if (!other.is_partial &&
          other.seconds < priced[best].seconds * (fewer.size() < best.size() ? tolerance : 1))
        best = fewer;
      return absl::OkStatus();
    };
    // If a cost is unknown, or a dry run was cut short, all hints stay and the adaptive filter
    // decides as the query runs.
    if (plain.calls.measured && hinted.calls.measured && !plain.is_partial && !hinted.is_partial) {
      for (const std::string& hint : all) {
        HintNames fewer = all.size() <= kMostHintsCombined ? all : best;
        fewer.erase(hint);
        RETURN_IF_ERROR(consider(fewer));
      }
      for (const std::string& hint : all.size() == kMostHintsCombined ? all : HintNames())
        RETURN_IF_ERROR(consider({hint}));
      RETURN_IF_ERROR(consider({}));
    }
    return best;
  }

  // The functions of the query that have models to choose among, each with those models.
  absl::StatusOr<NameMap<std::vector<AccuracyEntry>>> FindChoices(const Catalog& catalog) const {
    NameMap<std::vector<AccuracyEntry>> all;
    for (const AccuracyEntry& entry : AccuraciesIn(catalog)) all[entry.function].push_back(entry);
    NameMap<std::vector<AccuracyEntry>> used;
    BindContext watching = BindContextFor(BindMode::kCheckTypes);
    for (auto& [name, binding] : watching.registry) {
      if (!all.contains(name)) continue;
      binding = [&, bind = binding](const CallSite& site) -> absl::StatusOr<ExprPtr> {
        used[site.name] = all[site.name];
        ASSIGN_OR_RETURN(const ExprPtr expr, bind(site));
        BoundExpr unchecked = *expr;
        unchecked.labels = nullptr;  // The model that is chosen may have others.
        return MakeBoundExpr(std::move(unchecked));
      };
    }
    RETURN_IF_ERROR(
        PlanQuery(query_, *context_.catalog(), watching, {options_.convert_to, HintNames()})
            .status());
    return used;
  }

  absl::Status ChooseModels(double least) {
    if (!(least >= 0 && least <= 1))
      return QueryError("an accuracy lies between 0 and 1, not at ", least);
    ASSIGN_OR_RETURN(auto choices, FindChoices(*context_.catalog()));
    if (choices.empty() && options_.mode == BindMode::kRun) {
      // A built-in has no model until its first use.
      RETURN_IF_ERROR(PlanWith(HintNames(), options_.mode).status());
      ASSIGN_OR_RETURN(const auto newest, context_.store().catalog.Newest());
      ASSIGN_OR_RETURN(choices, FindChoices(*newest));
      if (choices.empty()) {
        return QueryError(
            "no function of this query has a model of known accuracy; declare one with SET "
            "ACCURACY OF model FOR function = 0.9");
      }
    }
    for (auto& [function, models] : choices) {
      const AccuracyEntry best = models.back();
      std::erase_if(models, [&](const AccuracyEntry& model) { return model.accuracy < least; });
      if (models.empty()) {
        return QueryError("no model for ", function, " has an accuracy of ", least,
                          ": the best is ", best.model, ", with ", best.accuracy);
      }
      chosen_.models.push_back(models.front());
    }
    for (AccuracyEntry& choice : chosen_.models) KeepUsable(choices.at(choice.function), choice);
    for (AccuracyEntry& choice : chosen_.models)
      RETURN_IF_ERROR(ChooseModel(choices.at(choice.function), choice));
    return absl::OkStatus();
  }

  // Leaves out the models that lack a label which the query names, unless all do.
  void KeepUsable(std::vector<AccuracyEntry>& models, AccuracyEntry& choice) const {
    std::vector<AccuracyEntry> usable;
    for (const AccuracyEntry& model : models) {
      choice = model;
      if (PlanWith(HintNames(), BindMode::kCheckTypes).ok()) usable.push_back(model);
    }
    if (!usable.empty()) models = std::move(usable);
    choice = models.front();
  }

  // `choice` is an element of `chosen_.models`, so setting it changes the plans that are made.
  absl::Status ChooseModel(const std::vector<AccuracyEntry>& models, AccuracyEntry& choice) {
    if (models.size() == 1) return absl::OkStatus();
    std::vector<ChosenPlan::Rejected> priced(models.size());
    const auto price = [&](std::size_t i) -> absl::Status {
      choice = models[i];
      ASSIGN_OR_RETURN(priced[i],
                       Price(absl::StrCat("with ", choice.model, " for ", choice.function), {}));
      return absl::OkStatus();
    };
    for (std::size_t i = 0; i < models.size(); ++i) RETURN_IF_ERROR(price(i));
    const bool one_is_cached = std::ranges::any_of(
        priced, [](const auto& plan) { return plan.calls.count == 0 && !plan.is_partial; });
    const bool may_measure = options_.mode == BindMode::kRun && !one_is_cached &&
                             !NodeOf(query_).settings.accuracy.budget_calls;
    for (std::size_t i = 0; may_measure && i < models.size(); ++i) {
      if (priced[i].calls.measured && !priced[i].is_partial) continue;
      choice = models[i];
      ASSIGN_OR_RETURN(const QueryPlan plan, PlanWith(HintNames(), options_.mode));
      // If the trial fails, so will a query that takes the model, and with a better message.
      TryOnSample(plan, kFramesToMeasure, context_).IgnoreError();
      RETURN_IF_ERROR(price(i));
    }
    // A dry run that was cut short says little, so then all are ranked by the cost of their calls.
    const bool by_calls = std::ranges::any_of(priced, &ChosenPlan::Rejected::is_partial);
    std::vector<double> seconds;
    for (std::size_t i = 0; i < models.size(); ++i) {
      choice = models[i];
      ASSIGN_OR_RETURN(seconds.emplace_back(), by_calls ? SecondsOfOneRow() : priced[i].seconds);
    }
    const auto cheapest = std::ranges::min_element(seconds) - seconds.begin();
    choice = models[cheapest];
    priced.erase(priced.begin() + cheapest);
    std::ranges::move(priced, std::back_inserter(chosen_.rejected));
    return absl::OkStatus();
  }

  // The cost of one uncached row, with the models that are chosen now.
  absl::StatusOr<double> SecondsOfOneRow() const {
    ASSIGN_OR_RETURN(const QueryPlan plan, PlanWith(HintNames(), options_.mode));
    double seconds = 0;
    const Measurements& measurements = context_.measurements();
    for (const auto* evaluate : NodesOfType<node::Evaluate>(plan)) {
      for (const ExprPtr& call : AllCallsIn(*evaluate))
        seconds += measurements.SecondsPerCall(*call->function).value_or(kUnmeasuredSeconds);
    }
    return seconds;
  }

  StatementBinder& binder_;
  QueryContext& context_;
  const Query& query_;
  const double hourly_price_;
  const ChoiceOptions options_;
  HintNames ordering_;  // Hints that decide no row. A search weighs them as it starts.
  HintNames forward_only_;
  ScannedTables scanned_;
  ChosenPlan chosen_;
};

}  // namespace

double RoundForecast(double number) {
  double rounded = number;
  return absl::SimpleAtod(absl::StrFormat("%.3g", number), &rounded) ? rounded : number;
}

std::vector<const Table*> TablesScanned(const QueryPlan& plan) {
  std::vector<const Table*> tables;
  for (const auto* scan : NodesOfType<node::Scan>(plan)) tables.push_back(scan->table);
  return tables;
}

absl::StatusOr<ChosenPlan> ChoosePlan(StatementBinder& binder, QueryContext& context,
                                      const Query& query, double hourly_price,
                                      const ChoiceOptions& options) {
  return PlanChooser(binder, context, query, hourly_price, options).Choose();
}

}  // namespace viva
