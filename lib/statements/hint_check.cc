#include <algorithm>

#include "engine/preparer.h"
#include "engine/result_data.h"
#include "optimizer/hint_validation.h"
#include "statements/statements.h"
#include "stats/binomial.h"

namespace viva {
namespace {

// If none of 400 sampled rows is wrong, under 1% of the rest are.
constexpr std::int64_t kDefaultSample = 400;
constexpr double kConfidence = 0.95;

}  // namespace

absl::StatusOr<Result> CheckHint(Session& session, const Name& name,
                                 std::optional<std::int64_t> sample) {
  if (sample.value_or(0) < 0) return QueryError("a sample takes 0 rows or more");
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const FoundHint found, FindHint(*catalog, name));
  const auto& [table, hint] = found;
  QueryContext context = session.ContextFor(catalog);
  Preparer binder(session, context);
  const BindContext bind_context = binder.ContextFor(BindMode::kRun, std::vector{table});
  ASSIGN_OR_RETURN(const BoundHint bound, binder.Prepared([&] {
    return BindHint(*found.entry, *found.table, bind_context);
  }));

  // Cached rows are no random sample, so they are counted, and only the rest is drawn from.
  const HintJudge judge(*table, *hint, bound, bind_context);
  ASSIGN_OR_RETURN(const HintFindings known, judge.FromCache(context));
  ASSIGN_OR_RETURN(const HintFindings drawn,
                   judge.Check(SpreadSample(known.open, sample.value_or(kDefaultSample)), context));
  HintValidator validator(session.store().statistics, *table, *hint, bound, bind_context);
  validator.Record(known, drawn);

  // The direction depends on the functions' costs, which the sample has now measured.
  const bool runs_backward = RunsBackward(bound, *hint);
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

  // A stratified sample varies no more than a simple random one (Hoeffding, 1956).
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
  context.measurements().NoteError(
      *hint, {static_cast<double>(checked), static_cast<double>(checked) * of_all_rows(share)});
  session.store().statistics.Commit().IgnoreError();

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

const bool kCheckHint = RegisterStatement({"CHECK HINT"}, [](const StatementParser& in) {
  const Name name = in.tokens.ExpectName("the name of a hint");
  return Defer(CheckHint, name, in.ParseSample());
});

}  // namespace viva
