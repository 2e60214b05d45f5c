// The part of Evaluator that applies hints.

#include <algorithm>

#include "core/column_builder.h"
#include "exec/evaluator.h"
#include "exec/tactics.h"

namespace viva {
namespace {

using Policy = Inference::Policy;

// An outcome that is put together from others, each for some of its places.
class Patchwork {
 public:
  Patchwork(const Type& type, std::size_t size) : values_(type), size_(size) {}

  // `part` is for `places`. It takes its rows `chosen`.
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

Outcome Evaluator::Infer(const Term& term, const Rows& rows, Effort effort) const {
  const Term& otherwise = *term.args[0];
  const Term& said = *term.args[1];
  const Policy policy = term.inference.policy;
  const bool is_hint = tactics_ && !term.inference.hints.empty();
  const std::span<std::uint8_t> inferred =
      is_hint ? inferred_->FlagsOf(term, input_.size) : std::span<std::uint8_t>();

  Patchwork out(term.type, rows.size());
  Rows open = RowRange(0, rows.size());  // Places in `rows`.
  Outcome known;
  if (policy == Policy::kIfWorth) {
    known = Evaluate(otherwise, rows, Effort::kCacheOnly);
    const Rows all = std::exchange(open, {});
    Rows yielded;
    for (const std::uint32_t place : all) {
      (IsPendingAt(known, place) || (is_hint && inferred[rows[place]]) ? open : yielded)
          .push_back(place);
    }
    out.Add(known, all, yielded);
  }

  // Takes what is said of the open rows. Those that need more effort stay open, unless `is_last`.
  Rows silent;
  const auto ask = [&](Effort level, bool is_last) {
    const Rows asked = std::exchange(open, {});
    const Outcome answer = Evaluate(said, Pick(rows, asked), level);
    const Column values = answer.values.Broadcast(asked.size());
    Rows taken;
    std::size_t answers = 0;
    std::size_t waiting = 0;
    for (std::uint32_t i = 0; i < asked.size(); ++i) {
      if (IsPendingAt(answer, i)) {
        ++waiting;
        is_last ? taken.push_back(i) : open.push_back(asked[i]);
      } else if (answer.faults.Has(i) || values.IsNull(i)) {
        if (tactics_ && answer.faults.Has(i) && term.inference.warns)
          tactics_->NoteFailure(answer.faults[i]);
        silent.push_back(asked[i]);
      } else {
        ++answers;
        taken.push_back(i);
        if (is_hint) inferred[rows[asked[i]]] = true;
      }
    }
    out.Add(answer, asked, taken);
    if (is_hint && answers > 0) tactics_->NoteReliance(term);
    if (!tactics_ || level == Effort::kCacheOnly) return;
    if (is_hint) tactics_->NoteAnswers(term, asked.size() - waiting, answers);
    if (said.type != Type::Boolean() || said.kind == Term::Kind::kCase) return;
    const auto [answered, truths] = CountTruths(answer, asked.size());
    tactics_->NoteTruths(said, answered, truths);
  };
  ask(Effort::kCacheOnly, effort == Effort::kCacheOnly && policy != Policy::kIfKnown);
  if (!open.empty() &&
      (policy == Policy::kAlways ||
       (policy == Policy::kIfWorth && tactics_->IsWorthAsking(term, open.size())))) {
    ask(effort, true);
  }

  open.insert(open.end(), silent.begin(), silent.end());
  std::ranges::sort(open);
  if (policy == Policy::kIfWorth && effort == Effort::kCacheOnly)
    out.Add(known, RowRange(0, rows.size()), std::exchange(open, {}));
  if (open.empty()) return std::move(out).Finish();
  const Outcome computed = Evaluate(otherwise, Pick(rows, open), effort);
  out.Add(computed, open, RowRange(0, open.size()));
  if (is_hint && effort != Effort::kCacheOnly && term.type == Type::Boolean()) {
    const auto [answered, truths] = CountTruths(computed, open.size());
    tactics_->NoteTruthsLeft(term, answered, truths);
  }
  return std::move(out).Finish();
}

}  // namespace viva
