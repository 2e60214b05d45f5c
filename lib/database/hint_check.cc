#include <algorithm>

#include "database/example_embedder.h"
#include "database/hint_catalog.h"
#include "database/result_data.h"
#include "database/samples.h"
#include "plan/columns.h"
#include "plan/step_hinter.h"
#include "plan/steps.h"
#include "stats/binomial.h"

namespace viva {
namespace {

// If none of so many is wrong, under 1% of the rest are.
constexpr std::int64_t kDefaultSample = 400;
constexpr std::size_t kMostFramesListed = 1000;
constexpr double kConfidence = 0.95;

// Gives each row's frame, whether the hint is wrong there, and where it is. With `from_cache` it
// makes no call, and is NULL where that leaves it open.
absl::StatusOr<step::Evaluate> Judge(Rule rule, const Table& table, const Vocabulary& vocabulary,
                                     bool from_cache) {
  rule.named = true;
  if (from_cache) {
    rule.premise = IfKnown(rule.premise);
    rule.target = IfKnown(rule.target);
  }
  const Terms stored = ColumnsOf({.columns = FrameColumns(table)});
  step::Evaluate judge;
  StepHinter hinter(table, {}, vocabulary, stored, judge);
  TermPtr premise = hinter.PremiseOf(rule);
  if (rule.kind == Hint::Kind::kProxy && premise->type.is_number()) {
    ASSIGN_OR_RETURN(premise,
                     vocabulary.Apply({">", {premise, ConstantTerm(Type::Double(), 0.5)}}));
  }
  const TermPtr said = hinter.Said(rule, premise);
  ASSIGN_OR_RETURN(const TermPtr is_open, vocabulary.Apply({"IS NULL", {premise}}));
  ASSIGN_OR_RETURN(const TermPtr is_silent, vocabulary.Apply({"IS NULL", {said}}));
  // All that a SUPERSET says of a list is that it is empty.
  const auto claim = [&](const TermPtr& term) {
    return rule.kind == Hint::Kind::kSuperset && term->type.is_list()
               ? *vocabulary.Apply({"len", {term}})
               : term;
  };
  ASSIGN_OR_RETURN(const TermPtr differs,
                   vocabulary.Apply({"!=", {claim(said), claim(rule.target)}}));
  const Type truth = Type::Boolean();
  ASSIGN_OR_RETURN(const TermPtr wrong,
                   vocabulary.Apply({"CASE",
                                     {is_open, ConstantTerm(truth, {}), is_silent,
                                      ConstantTerm(truth, false), differs}}));
  judge.outputs = {stored[kFrameSlot], wrong, stored[kVideoSlot], stored[kFrameNumberSlot],
                   stored[kTimeSlot]};
  return judge;
}

struct Findings {
  void Add(const Batch& judged) {
    for (std::size_t row = 0; row < judged.size; ++row) {
      if (judged.columns[1].IsNull(row)) open.push_back(judged.columns[0].data().ints[row]);
      if (!judged.columns[1].IsTrue(row)) continue;
      ++wrong;
      if (frames.size() == kMostFramesListed) continue;
      frames.emplace_back(Value::Struct{
          {"video", "frame_number", "time"},
          {judged.columns[2].Get(row), judged.columns[3].Get(row), judged.columns[4].Get(row)}});
    }
    rows += static_cast<std::int64_t>(judged.size);
  }

  std::int64_t rows = 0;
  std::int64_t wrong = 0;
  FrameList open;
  Value::List frames;
};

absl::StatusOr<Findings> Examine(const Table& table, step::Evaluate judge,
                                 std::optional<FrameList> only, QueryContext& context) {
  Findings findings;
  RETURN_IF_ERROR(
      RunOver(table, std::move(judge), std::move(only), context, [&](const Batch& judged) {
        findings.Add(judged);
        return absl::OkStatus();
      }));
  return findings;
}

}  // namespace

absl::StatusOr<Result> CheckHint(Session& session, const statement::CheckHint& check) {
  if (check.sample.value_or(0) < 0) return QueryError("a sample takes 0 rows or more");
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  ASSIGN_OR_RETURN(const FoundHint found, FindHint(*catalog, check.hint));
  const auto& [table, hint] = found;
  QueryContext context = session.ContextFor(catalog);
  const Vocabulary vocabulary = session.VocabularyFor(
      *catalog, FunctionCatalog::Use::kRun, std::vector{table}, MakeExampleEmbedder(context));
  ASSIGN_OR_RETURN(const Rule rule, BindHint(*hint, *table, vocabulary));

  // Cached rows are no random sample, so they are counted, and only the rest is drawn from.
  ASSIGN_OR_RETURN(step::Evaluate judge, Judge(rule, *table, vocabulary, true));
  ASSIGN_OR_RETURN(Findings known, Examine(*table, std::move(judge), std::nullopt, context));
  ASSIGN_OR_RETURN(judge, Judge(rule, *table, vocabulary, false));
  ASSIGN_OR_RETURN(
      const Findings drawn,
      Examine(*table, std::move(judge),
              SpreadSample(known.open, check.sample.value_or(kDefaultSample)), context));

  // One draw from each stretch varies no more than as many from anywhere (Hoeffding, 1956).
  const std::int64_t open = std::ssize(known.open);
  const double share =
      Mean{static_cast<double>(drawn.rows), static_cast<double>(drawn.wrong)}.value_or(0);
  const Bounds bounds = drawn.rows == open ? Bounds{share, share}
                                           : BinomialBounds(drawn.wrong, drawn.rows, kConfidence);
  const auto of_all_rows = [&](double share_of_open) {
    const double wrong =
        std::clamp(share_of_open * static_cast<double>(open), static_cast<double>(drawn.wrong),
                   static_cast<double>(open - drawn.rows + drawn.wrong));
    return Mean{static_cast<double>(known.rows), static_cast<double>(known.wrong) + wrong}.value_or(
        0);
  };
  const std::int64_t checked = known.rows - open + drawn.rows;
  context.measurements.NoteError(
      *hint, {static_cast<double>(checked), static_cast<double>(checked) * of_all_rows(share)});
  session.store->statistics.Commit().IgnoreError();

  known.frames.insert(known.frames.end(), drawn.frames.begin(), drawn.frames.end());
  known.frames.resize(std::min(known.frames.size(), kMostFramesListed));
  const Type count = Type::BigInt();
  const Type number = Type::Double();
  const Type place =
      Type::Struct({{"video", Type::Text()}, {"frame_number", count}, {"time", number}});
  return MakeResult(
      {{"hint", Type::Text()},
       {"rows", count},
       {"checked", count},
       {"wrong", count},
       {"error", number},
       {"error_low", number},
       {"error_high", number},
       {"frames", Type::List(place)}},
      {{hint->name, known.rows, checked, known.wrong + drawn.wrong, of_all_rows(share),
        of_all_rows(bounds.low), of_all_rows(bounds.high), known.frames}},
      ReportOn(session, context, watch));
}

}  // namespace viva
