#include <algorithm>

#include "database/example_embedder.h"
#include "database/hint_catalog.h"
#include "database/hint_validation.h"
#include "database/result_data.h"
#include "stats/binomial.h"

namespace viva {
namespace {

// If none of so many is wrong, under 1% of the rest are.
constexpr std::int64_t kDefaultSample = 400;
constexpr double kConfidence = 0.95;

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
  const HintJudge judge(*table, *hint, rule, vocabulary);
  ASSIGN_OR_RETURN(const HintFindings known, judge.FromCache(context));
  ASSIGN_OR_RETURN(
      const HintFindings drawn,
      judge.Check(SpreadSample(known.open, check.sample.value_or(kDefaultSample)), context));
  HintValidator(session, *table, *hint, rule, vocabulary).Record(known, drawn);

  // The sample has measured the costs that decide this.
  const bool runs_backward = RunsBackward(rule, *hint);
  Value::List frames;
  const auto count_wrong = [&](const HintFindings& findings) {
    frames.insert(frames.end(), findings.forward.frames.begin(), findings.forward.frames.end());
    if (!runs_backward) return findings.forward.count;
    frames.insert(frames.end(), findings.backward.frames.begin(), findings.backward.frames.end());
    return findings.forward.count + findings.backward.count;
  };
  const std::int64_t known_wrong = count_wrong(known);
  const std::int64_t drawn_wrong = count_wrong(drawn);
  frames.resize(std::min(frames.size(), HintFindings::kMostFramesListed));

  // One draw from each stretch varies no more than as many from anywhere (Hoeffding, 1956).
  const std::int64_t open = std::ssize(known.open);
  const double share =
      Mean{static_cast<double>(drawn.rows), static_cast<double>(drawn_wrong)}.value_or(0);
  const Bounds bounds = drawn.rows == open ? Bounds{share, share}
                                           : BinomialBounds(drawn_wrong, drawn.rows, kConfidence);
  const auto of_all_rows = [&](double share_of_open) {
    const double wrong =
        std::clamp(share_of_open * static_cast<double>(open), static_cast<double>(drawn_wrong),
                   static_cast<double>(open - drawn.rows + drawn_wrong));
    return Mean{static_cast<double>(known.rows), static_cast<double>(known_wrong) + wrong}.value_or(
        0);
  };
  const std::int64_t checked = known.rows - open + drawn.rows;
  context.measurements.NoteError(
      *hint, {static_cast<double>(checked), static_cast<double>(checked) * of_all_rows(share)});
  session.store->statistics.Commit().IgnoreError();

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
      {{hint->name, known.rows, checked, known_wrong + drawn_wrong, of_all_rows(share),
        of_all_rows(bounds.low), of_all_rows(bounds.high), frames}},
      ReportOn(session, context, watch));
}

}  // namespace viva
