#include "exec/search/word_proxy.h"

#include <algorithm>

#include "exec/budget.h"
#include "plan/columns.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// Nobody has said that the words predict the rows, so they may cost less than a PROXY hint: this
// share of testing the unknown rows, or of the budget.
constexpr double kMostShareForWords = 0.1;
constexpr double kMostTestsForWords = 3000;
// What is assumed of a text encoder, and of a test, that were never measured.
constexpr double kUnmeasuredTextSeconds = 1;
constexpr double kUnmeasuredTestSeconds = 0.5;

}  // namespace

absl::StatusOr<WordProxy::Choice> WordProxy::Choose(std::span<const std::int64_t> frames,
                                                    const ProxyStakes& stakes) {
  Choice choice;
  if (stakes.unknown_rows == 0 || frames.empty()) return choice;
  ASSIGN_OR_RETURN(const double share, ShareCached(source_.frame_vector, frames, table_, context_));
  const auto rows = static_cast<double>(frames.size());
  const auto unknown = static_cast<double>(stakes.unknown_rows);
  if (const std::optional<double> tests = TestsToEmbed((1 - share) * rows, stakes.unknown_rows)) {
    choice.embeds_frames = *tests <= stakes.most_tests;
    if (!choice.embeds_frames) choice.tests_to_pay = tests;
  }
  const double ranked = choice.embeds_frames ? unknown : share * unknown;
  if (ranked == 0) return choice;
  ASSIGN_OR_RETURN(const Value vector, TextVector(TextPays(ranked)));
  if (vector.is_null()) return choice;
  const ExprPtr score = Rewrite(source_.subplan->outputs[0], [&](const ExprPtr& part) {
    return part->id == source_.text_vector->id ? ConstantExpr(Type::Vector(), vector) : nullptr;
  });
  choice.subplan = Standalone({.outputs = {NullOnError(score)}}, kFrameSlot);
  return choice;
}

absl::StatusOr<Value> WordProxy::TextVector(bool may_call) const {
  const ExprPtr& call = source_.text_vector;
  QueryContext unmetered = context_.Unmetered();
  SubplanRunner runner(Standalone({.outputs = {may_call ? call : IfKnown(call)}}, std::nullopt),
                       may_call ? context_ : unmetered);
  const absl::StatusOr<Column> vector = runner.Run(Batch{1});
  if (vector.status().code() == kStopped) return vector.status();
  // The query did not ask for this model, so it goes on without one that cannot be loaded.
  return vector.ok() ? vector->Get(0) : Value();
}

bool WordProxy::TextPays(double rows) const {
  const Function& encoder = *source_.text_vector->function;
  const Measurements& measurements = context_.measurements();
  const double seconds = measurements.SecondsPerCall(encoder).value_or(kUnmeasuredTextSeconds) +
                         measurements.SecondsToLoad(encoder);
  const std::optional<std::int64_t> calls =
      context_.budget ? context_.budget->limits().calls : std::nullopt;
  if (calls && kMostShareForWords * static_cast<double>(*calls) < 1) return false;
  return FitsBudget(seconds) &&
         seconds <= kMostShareForWords * rows * seconds_per_test_.value_or(kUnmeasuredTestSeconds);
}

std::optional<double> WordProxy::TestsToEmbed(double frames, std::size_t unknown_rows) const {
  const Function& encoder = *source_.frame_vector->function;
  const std::optional<double> each = context_.measurements().SecondsPerCall(encoder);
  // The frames' calls would come first, and use up a budget of calls.
  if (frames == 0 || !each || seconds_per_test_.value_or(0) == 0 ||
      (context_.budget && context_.budget->limits().calls))
    return std::nullopt;
  const double seconds = frames * *each + context_.measurements().SecondsToLoad(encoder);
  const double tests = seconds / seconds_per_test_.value_or(0);
  const double most =
      std::min(kMostShareForWords * static_cast<double>(unknown_rows), kMostTestsForWords);
  return tests <= most && FitsBudget(seconds) ? std::optional(tests) : std::nullopt;
}

bool WordProxy::FitsBudget(double seconds) const {
  if (!context_.budget) return true;
  return !context_.IsBudgetSpent() &&
         seconds <= kMostShareForWords * context_.budget->limits().seconds.value_or(HUGE_VAL);
}

}  // namespace viva
