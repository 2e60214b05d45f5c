// The part of Evaluator that applies hints.

#include <algorithm>

#include "core/column_builder.h"
#include "exec/eval/adaptive_filter.h"
#include "exec/eval/evaluator.h"

namespace viva {
namespace {

using Policy = HintSubstitution::Policy;

// Assembles an outcome from others, each of which supplies some of its rows.
class OutcomeBuilder {
 public:
  OutcomeBuilder(const Type& type, std::size_t size) : values_(type), size_(size) {}

  // `part` has a row for each of `places`, of which those in `chosen` are taken.
  void Add(const Outcome& part, const Rows& places, const Rows& chosen) {
    values_.Append(part.values.Broadcast(places.size()).Take(chosen));
    for (const std::uint32_t row : chosen) {
      places_.push_back(places[row]);
      if (part.faults.Has(row)) faults_.Set(places[row], part.faults[row]);
    }
  }

  Outcome Finish() && {
    return {std::move(values_).Finish().Spread(places_, size_), std::move(faults_)};
  }

 private:
  ColumnBuilder values_;
  std::size_t size_;
  Rows places_;
  Faults faults_;
};

bool IsPendingAt(const Outcome& outcome, std::size_t row) {
  return outcome.faults.Has(row) && IsPending(outcome.faults[row]);
}

}  // namespace

Outcome Evaluator::ApplySubstitution(const BoundExpr& expr, const Rows& rows, Effort effort) const {
  const BoundExpr& otherwise = *expr.args[0];
  const BoundExpr& hinted = *expr.args[1];
  const Policy policy = expr.substitution.policy;
  const bool is_hint = adaptive_filter_ && !expr.substitution.hints.empty();
  const std::span<std::uint8_t> substituted =
      is_hint ? substituted_->FlagsOf(expr, input_.size) : std::span<std::uint8_t>();

  OutcomeBuilder out(expr.type, rows.size());
  Rows open = RowRange(0, rows.size());  // Places in `rows`.
  Outcome known;
  if (policy == Policy::kIfWorth) {
    known = Evaluate(otherwise, rows, Effort::kCacheOnly);
    const Rows all = std::exchange(open, {});
    Rows yielded;
    for (const std::uint32_t place : all) {
      (IsPendingAt(known, place) || (is_hint && substituted[rows[place]]) ? open : yielded)
          .push_back(place);
    }
    out.Add(known, all, yielded);
  }

  // Evaluates the hint for the open rows. Those that need more effort stay open, unless `is_last`.
  Rows unanswered;
  const auto ask = [&](Effort level, bool is_last) {
    const Rows asked = std::exchange(open, {});
    const Outcome answer = Evaluate(hinted, Pick(rows, asked), level);
    const Column values = answer.values.Broadcast(asked.size());
    Rows taken;
    std::size_t answers = 0;
    std::size_t waiting = 0;
    for (std::uint32_t i = 0; i < asked.size(); ++i) {
      if (IsPendingAt(answer, i)) {
        ++waiting;
        is_last ? taken.push_back(i) : open.push_back(asked[i]);
      } else if (answer.faults.Has(i) || values.IsNull(i)) {
        if (adaptive_filter_ && answer.faults.Has(i) && expr.substitution.warns)
          adaptive_filter_->NoteFailure(answer.faults[i]);
        unanswered.push_back(asked[i]);
      } else {
        ++answers;
        taken.push_back(i);
        if (is_hint) substituted[rows[asked[i]]] = true;
      }
    }
    out.Add(answer, asked, taken);
    if (is_hint && answers > 0) adaptive_filter_->NoteReliance(expr);
    if (!adaptive_filter_ || level == Effort::kCacheOnly) return;
    if (is_hint) adaptive_filter_->Note(expr.name, asked.size() - waiting, answers);
    if (hinted.type != Type::Boolean() || hinted.kind == BoundExpr::Kind::kCase) return;
    const auto [answered, truths] = CountTruths(answer, asked.size());
    adaptive_filter_->NoteTruths(hinted, answered, truths);
  };
  ask(Effort::kCacheOnly, effort == Effort::kCacheOnly && policy != Policy::kIfKnown);
  if (!open.empty() &&
      (policy == Policy::kAlways ||
       (policy == Policy::kIfWorth && adaptive_filter_->IsHintWorthCalls(expr, open.size())))) {
    ask(effort, true);
  }

  open.insert(open.end(), unanswered.begin(), unanswered.end());
  std::ranges::sort(open);
  if (policy == Policy::kIfWorth && effort == Effort::kCacheOnly)
    out.Add(known, RowRange(0, rows.size()), std::exchange(open, {}));
  if (open.empty()) return std::move(out).Finish();
  const Outcome computed = Evaluate(otherwise, Pick(rows, open), effort);
  out.Add(computed, open, RowRange(0, open.size()));
  if (is_hint && effort != Effort::kCacheOnly && expr.type == Type::Boolean()) {
    const auto [answered, truths] = CountTruths(computed, open.size());
    adaptive_filter_->Note(AdaptiveFilter::TruthsLeftKey(expr), answered, truths);
  }
  return std::move(out).Finish();
}

}  // namespace viva
