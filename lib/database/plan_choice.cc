#include "database/plan_choice.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "database/accuracy.h"
#include "database/clues.h"
#include "database/example_embedder.h"
#include "database/hint_validation.h"
#include "database/samples.h"
#include "database/snapshot.h"
#include "plan/planner.h"
#include "plan/steps.h"

namespace viva {
namespace {

using Use = FunctionCatalog::Use;

// Plans are compared on fewer rows than EXPLAIN looks at, since every hinted query pays for it.
constexpr Rehearsal::Options kComparison{.most_rows = 16'384,
                                         .unmeasured_seconds = kUnmeasuredSeconds};
// With more, hints are dropped one at a time instead of in every combination.
constexpr std::size_t kMostHintsCombined = 3;

// How much slower a plan with fewer hints may be, and still be taken. An exact answer is worth a
// little time. But a forecast cannot tell where a LIMIT will be met, or how far WITHIN will spread
// what a function has yet to give.
double AllowanceFor(const QueryPlan& plan) {
  bool is_unsure = false;
  ForEachStep(plan, [&](const Plan& part) {
    const auto* scan = std::get_if<step::Scan>(&part.step);
    is_unsure |= std::holds_alternative<step::Limit>(part.step) || (scan && scan->search);
    const auto* evaluate = std::get_if<step::Evaluate>(&part.step);
    for (const step::Probe& probe :
         evaluate ? std::span(evaluate->probes) : std::span<const step::Probe>())
      is_unsure |= !AllCallsIn(*probe.question).empty();
  });
  return is_unsure ? 0.85 : 1.02;
}

std::vector<const Table*> TablesScanned(const QueryPlan& plan) {
  std::vector<const Table*> tables;
  ForEachStep(plan, [&](const Plan& part) {
    if (const auto* scan = std::get_if<step::Scan>(&part.step)) tables.push_back(scan->table);
  });
  return tables;
}

std::optional<Budget> BudgetOf(const Accuracy& accuracy, double hourly_price) {
  Budget budget{accuracy.budget_calls, accuracy.budget_seconds, accuracy.budget_dollars,
                hourly_price / 3600};
  if (accuracy.budget_dollars && hourly_price > 0) {
    const double seconds = *accuracy.budget_dollars / hourly_price * 3600;
    budget.seconds = std::min(seconds, budget.seconds.value_or(seconds));
  }
  return budget.calls || budget.seconds || budget.dollars ? std::optional(budget) : std::nullopt;
}

std::string DescribeHints(const HintNames& hints) {
  return hints.empty() ? "with no general hint" : "with " + absl::StrJoin(hints, ", ");
}

class Chooser {
 public:
  Chooser(Session& session, QueryContext& context, const Query& query, Use use,
          std::span<const Field> convert_to)
      : session_(session), context_(context), query_(query), use_(use), convert_to_(convert_to) {}

  absl::StatusOr<ChosenPlan> Choose(HintUse hints) && {
    if (const auto least = NodeOf(query_).settings.accuracy.model_accuracy)
      RETURN_IF_ERROR(ChooseModels(*least));
    // Any mistake in the query shows before a model is downloaded for it, and none is downloaded
    // for a hint that does not apply.
    ASSIGN_OR_RETURN(const QueryPlan checked, PlanWith(std::nullopt, Use::kCheckTypes));
    scanned_ = TablesScanned(checked);
    HintNames general;
    if (hints == HintUse::kNamedAndGeneral) {
      ordering_ = HintsIn(checked).ordering;
      ASSIGN_OR_RETURN(general, ChooseValidHints(checked));
    }
    ASSIGN_OR_RETURN(chosen_.plan, PlanWith(general, use_));
    return std::move(chosen_);
  }

 private:
  using Prices = std::map<HintNames, ChosenPlan::Rejected>;

  Vocabulary VocabularyFor(Use use) const {
    const Vocabulary plain = session_.VocabularyFor(*context_.catalog, use, scanned_, examples_);
    Vocabulary served = plain;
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

  absl::StatusOr<QueryPlan> PlanWith(std::optional<HintNames> general, Use use) const {
    if (general) general->insert(ordering_.begin(), ordering_.end());
    ASSIGN_OR_RETURN(QueryPlan plan, PlanQuery(query_, *context_.catalog, VocabularyFor(use),
                                               {convert_to_, std::move(general), forward_only_}));
    plan.budget = BudgetOf(NodeOf(query_).settings.accuracy, session_.HourlyPrice());
    if (scanned_ && !SampledScansIn(plan).empty())
      AddClues(*context_.catalog, VocabularyFor(Use::kCheckTypes), context_.store.results, plan);
    return plan;
  }

  absl::StatusOr<ChosenPlan::Rejected> Price(std::string description, const HintNames& general) {
    ASSIGN_OR_RETURN(const QueryPlan plan, PlanWith(general, use_));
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
    RETURN_IF_ERROR(ForEachValidator(candidates, Use::kCheckTypes,
                                     [&](const std::string& hint, HintValidator& validator) {
                                       RestrictHint(hint, validator.verdict());
                                       return absl::OkStatus();
                                     }));
    HintNames validated;
    const std::size_t rejected_models = chosen_.rejected.size();
    while (true) {
      chosen_.rejected.resize(rejected_models);
      if (!chosen_.unused_hints.empty() || !forward_only_.empty()) {
        std::erase_if(candidates,
                      [&](const auto& hint) { return chosen_.unused_hints.contains(hint); });
        ASSIGN_OR_RETURN(const QueryPlan plan, PlanWith(candidates, Use::kCheckTypes));
        candidates = UnnamedHintsIn(plan);
      }
      if (candidates.empty()) return candidates;
      Prices priced;
      ASSIGN_OR_RETURN(const HintNames best,
                       ChooseHints(candidates, AllowanceFor(with_all), priced));
      const std::size_t restrictions = chosen_.unused_hints.size() + forward_only_.size();
      RETURN_IF_ERROR(
          ForEachValidator(best, use_, [&](const std::string& hint, HintValidator& validator) {
            return validated.contains(hint)
                       ? absl::OkStatus()
                       : Validate(hint, validator, priced.at({}), priced.at(best));
          }));
      validated.insert(best.begin(), best.end());
      if (chosen_.unused_hints.size() + forward_only_.size() > restrictions) continue;
      priced.erase(best);
      for (auto& [hints, other] : priced) chosen_.rejected.push_back(std::move(other));
      return best;
    }
  }

  absl::Status ForEachValidator(
      const HintNames& hints, Use use,
      absl::FunctionRef<absl::Status(const std::string&, HintValidator&)> visit) const {
    // A hint speaks of the models that WITH MODEL ACCURACY chose, as it does in the plan.
    const Vocabulary vocabulary = VocabularyFor(use);
    for (const Table* table : context_.catalog->AllTables()) {
      if (!scanned_ || std::ranges::count(*scanned_, table) == 0) continue;
      for (const HintEntry& hint : table->hints) {
        if (!hints.contains(hint.name)) continue;
        absl::StatusOr<Rule> rule = BindHint(hint, *table, vocabulary);
        if (rule.status().code() == kStopped) return rule.status();
        if (!rule.ok()) continue;  // Planning passes over it too.
        HintValidator validator(session_, *table, hint, *std::move(rule), vocabulary);
        RETURN_IF_ERROR(visit(hint.name, validator));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Validate(const std::string& hint, HintValidator& validator,
                        const ChosenPlan::Rejected& plain, const ChosenPlan::Rejected& hinted) {
    const bool needs_no_call = !hinted.is_partial && hinted.calls.count == 0;
    const bool has_budget = BudgetOf(NodeOf(query_).settings.accuracy, 0).has_value();
    const bool saves_nothing = hinted.calls.count == plain.calls.count &&
                               hinted.calls.seconds >= 0.99 * plain.calls.seconds;
    const bool trial_pays = session_.is_micro_batch || needs_no_call || plain.is_partial ||
                            hinted.is_partial ||
                            (plain.calls.count > kHintTrialRows && !saves_nothing);
    const bool would_try = trial_pays && !has_budget;
    ASSIGN_OR_RETURN(const auto trial,
                     validator.Validate(would_try && use_ == Use::kRun, context_));
    if (trial == HintValidator::Trial::kDue && !would_try)
      chosen_.unused_hints[hint] = "it has yet to be tried";
    // If the cache alone answers with the hint, and B cannot be run, there is no other answer.
    if (trial == HintValidator::Trial::kFailed && !needs_no_call)
      chosen_.unused_hints[hint] = "it cannot be tried";
    RestrictHint(hint, validator.verdict());
    if (validator.verdict() == HintValidator::Verdict::kContradicted && use_ == Use::kRun) {
      session_.Log(LogLevel::kInfo,
                   absl::StrCat("the hint ", hint, " is wrong on some rows, so it is used only ",
                                "where it is named; CHECK HINT ", hint, " lists them"));
    }
    return absl::OkStatus();
  }

  void RestrictHint(const std::string& hint, HintValidator::Verdict verdict) {
    if (verdict == HintValidator::Verdict::kHoldsForward) forward_only_.insert(hint);
    if (verdict == HintValidator::Verdict::kContradicted)
      chosen_.unused_hints[hint] = "a known row contradicts it";
  }

  // `priced` gets the plans that were considered.
  absl::StatusOr<HintNames> ChooseHints(const HintNames& all, double allowance, Prices& priced) {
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
          other.seconds < priced[best].seconds * (fewer.size() < best.size() ? allowance : 1))
        best = fewer;
      return absl::OkStatus();
    };
    // With a cost unknown, the step must find out as it runs. A dry run that was cut short leaves
    // it unknown too.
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
    Vocabulary watching = VocabularyFor(Use::kCheckTypes);
    for (auto& [name, binding] : watching.registry) {
      if (!all.contains(name)) continue;
      binding = [&, bind = binding](const CallSite& site) -> absl::StatusOr<TermPtr> {
        used[site.name] = all[site.name];
        ASSIGN_OR_RETURN(const TermPtr term, bind(site));
        Term unchecked = *term;
        unchecked.labels = nullptr;  // The model that is chosen may have others.
        return MakeTerm(std::move(unchecked));
      };
    }
    RETURN_IF_ERROR(
        PlanQuery(query_, *context_.catalog, watching, {convert_to_, HintNames()}).status());
    return used;
  }

  absl::Status ChooseModels(double least) {
    if (!(least >= 0 && least <= 1))
      return QueryError("an accuracy lies between 0 and 1, not at ", least);
    ASSIGN_OR_RETURN(auto choices, FindChoices(*context_.catalog));
    if (choices.empty() && use_ == Use::kRun) {
      // A built-in has no model until its first use.
      RETURN_IF_ERROR(PlanWith(HintNames(), use_).status());
      ASSIGN_OR_RETURN(const auto newest, session_.store->catalog.Newest());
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
      if (PlanWith(HintNames(), Use::kCheckTypes).ok()) usable.push_back(model);
    }
    if (!usable.empty()) models = std::move(usable);
    choice = models.front();
  }

  // `choice` is among those that plans are made with.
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
    for (std::size_t i = 0; i < models.size() && use_ == Use::kRun && !one_is_cached &&
                            !NodeOf(query_).settings.accuracy.budget_calls;
         ++i) {
      if (priced[i].calls.measured && !priced[i].is_partial) continue;
      choice = models[i];
      ASSIGN_OR_RETURN(const QueryPlan plan, PlanWith(HintNames(), use_));
      // If it fails, so will the query that takes it, and with a better message.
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

  // Of the plan with the models that are chosen now, if nothing is cached.
  absl::StatusOr<double> SecondsOfOneRow() const {
    ASSIGN_OR_RETURN(const QueryPlan plan, PlanWith(HintNames(), use_));
    double seconds = 0;
    ForEachStep(plan, [&](const Plan& part) {
      const auto* evaluate = std::get_if<step::Evaluate>(&part.step);
      for (const TermPtr& call : evaluate ? AllCallsIn(*evaluate) : Terms())
        seconds +=
            context_.measurements.SecondsPerCall(*call->function).value_or(kUnmeasuredSeconds);
    });
    return seconds;
  }

  Session& session_;
  QueryContext& context_;
  const Query& query_;
  const Use use_;
  const std::span<const Field> convert_to_;
  const ExampleEmbedder examples_ = MakeExampleEmbedder(context_);
  HintNames ordering_;  // They decide no row, and the search weighs them as it starts.
  HintNames forward_only_;
  FunctionCatalog::Scanned scanned_;
  ChosenPlan chosen_;
};

}  // namespace

absl::StatusOr<ChosenPlan> ChoosePlan(Session& session, QueryContext& context, const Query& query,
                                      Use use, std::span<const Field> convert_to, HintUse hints) {
  return Chooser(session, context, query, use, convert_to).Choose(hints);
}

absl::StatusOr<QueryPlan> PlanWithNamedHints(Session& session, QueryContext& context,
                                             const Query& query, Use use) {
  ASSIGN_OR_RETURN(ChosenPlan chosen,
                   ChoosePlan(session, context, query, use, {}, HintUse::kNamed));
  return std::move(chosen.plan);
}

absl::StatusOr<std::vector<std::string>> FunctionsReachedBy(Session& session, const Query& query) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, query));
  const Catalog& catalog = *snapshot.catalog;
  const Vocabulary vocabulary = session.VocabularyFor(catalog, Use::kCheckTypes);
  ASSIGN_OR_RETURN(const QueryPlan plan, PlanQuery(snapshot.query, catalog, vocabulary));
  std::set<std::string> names;
  for (const Provenance::Call& call : CallsOf(plan)) names.insert(call.key.function);
  // Validating a chain of hints calls its middle, which the plan may pass over.
  for (const Table* table : TablesScanned(plan)) {
    for (const HintEntry& hint : table->hints) {
      const absl::StatusOr<Rule> rule = BindHint(hint, *table, vocabulary);
      for (const TermPtr& call : rule.ok() ? CallsIn({rule->premise, rule->target}) : Terms())
        names.insert(call->function->signature().name);
    }
  }
  if (NodeOf(query).settings.accuracy.model_accuracy) {
    for (const AccuracyEntry& entry : AccuraciesIn(catalog)) names.insert(entry.model);
  }
  return std::vector(names.begin(), names.end());
}

}  // namespace viva
