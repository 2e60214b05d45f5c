#include "exec/eval/adaptive_filter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "exec/budget.h"
#include "viva/error.h"

namespace viva {
namespace {

using Kind = BoundExpr::Kind;

// Earlier queries weigh at most as much as this many rows of the current one.
constexpr double kWeightOfEarlier = 20;
// A hint that has not paid is still tried on this share of the rows, since footage changes.
constexpr double kRetriedShare = 0.02;
// Decoding only ever breaks a tie here, so a typical figure will do.
constexpr double kSecondsToDecode = 1e-3;
// Rows in a block of sound: a guess between 1 fps and every frame, good enough for ordering.
constexpr double kRowsPerBlock = 150;
// With more operands than this, ranking them again after each pick would itself be costly.
constexpr std::size_t kMostOperandsReranked = 16;

bool ReadsPixels(const BoundExpr& expr) {
  return expr.reads_pixels() || std::ranges::any_of(expr.args, [](const ExprPtr& arg) {
           return arg->has_call && ReadsPixels(*arg);
         });
}

}  // namespace

double AdaptiveFilter::History::Rate(double further_successes) const {
  const double weight = std::min(earlier.count, kWeightOfEarlier);
  return (seen.sum + weight * earlier.value_or(0) + further_successes + 1) /
         (seen.count + weight + further_successes + 2);
}

std::vector<const BoundExpr*> AdaptiveFilter::Order(const BoundExpr& junction) {
  std::vector<const BoundExpr*> order;
  std::vector<std::pair<double, const BoundExpr*>> costly;
  for (const ExprPtr& operand : junction.args) {
    if (operand->has_call)
      costly.emplace_back(0, operand.get());
    else
      order.push_back(operand.get());
  }
  const MutexLock lock(mutex_);
  // An operand that shares its calls with an earlier one is free.
  Calls paid;
  bool unmeasured = false;
  for (bool first = true; !costly.empty(); first = false) {
    if (costly.size() > 1 && (first || costly.size() <= kMostOperandsReranked)) {
      for (auto& [rank, operand] : costly) {
        Calls supposed = paid;
        const double truths = TruthRate(*operand);
        rank = Cost(*operand, supposed, unmeasured) /
               (junction.kind == Kind::kOr ? truths : 1 - truths);
      }
      std::ranges::stable_sort(costly, {}, &std::pair<double, const BoundExpr*>::first);
    }
    order.push_back(costly.front().second);
    costly.erase(costly.begin());
    if (!costly.empty()) Cost(*order.back(), paid, unmeasured);
  }
  return order;
}

bool AdaptiveFilter::IsHintWorthCalls(const BoundExpr& substitution, std::size_t rows) {
  const MutexLock lock(mutex_);
  // The seconds that `expr` takes once `other` is computed, if they have been measured.
  const auto excess = [&](const BoundExpr& expr,
                          const BoundExpr& other) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Calls paid;
    bool unmeasured = false;
    Cost(other, paid, unmeasured);
    unmeasured = false;
    const double seconds = Cost(expr, paid, unmeasured);
    const double decoding = ReadsPixels(expr) && !ReadsPixels(other) ? kSecondsToDecode : 0;
    return unmeasured ? std::nullopt : std::optional(seconds + decoding);
  };
  // The query's own function is measured first, since its results are of use whatever comes of it.
  const std::optional<double> saving = excess(*substitution.args[0], *substitution.args[1]);
  if (!saving) return false;
  const double price = excess(*substitution.args[1], *substitution.args[0]).value_or(0);
  History& history = HistoryOf(substitution.name);
  if (price < *saving * history.Rate(kRetriedShare * history.passed_over)) return true;
  history.passed_over += static_cast<double>(rows);
  return false;
}

void AdaptiveFilter::NoteTruths(const BoundExpr& condition, std::size_t rows, std::size_t truths) {
  if (condition.IsScalar("NOT")) return NoteTruths(*condition.args[0], rows, rows - truths);
  Note(TruthsKey(condition), rows, truths);
}

void AdaptiveFilter::NoteFailure(const absl::Status& error) {
  const MutexLock lock(mutex_);
  if (error.code() == kStopped || IsOverBudget(error) || std::exchange(has_warned_, true)) return;
  metrics_->Warn(absl::StrCat("a hint was of no use on some rows: ", error.message()));
}

void AdaptiveFilter::Keep() {
  const MutexLock lock(mutex_);
  for (const auto& [key, history] : histories_) measurements_.NoteRate(key, history.seen);
}

void AdaptiveFilter::Note(const std::string& key, std::size_t rows, std::size_t successes) {
  if (rows == 0) return;
  const MutexLock lock(mutex_);
  Mean& seen = HistoryOf(key).seen;
  seen.count += static_cast<double>(rows);
  seen.sum += static_cast<double>(successes);
}

AdaptiveFilter::History& AdaptiveFilter::HistoryOf(const std::string& key) {
  const auto [entry, is_new] = histories_.try_emplace(key);
  if (is_new) entry->second.earlier = measurements_.Rate(key);
  return entry->second;
}

double AdaptiveFilter::TruthRate(const BoundExpr& condition) {
  if (condition.IsScalar("NOT")) return 1 - TruthRate(*condition.args[0]);
  return HistoryOf(TruthsKey(condition)).Rate();
}

std::optional<double> AdaptiveFilter::SecondsPerRow(const Function& function) {
  if (function.cost() > 0) return function.cost();
  const auto [entry, is_new] = earlier_costs_.try_emplace(&function);
  if (is_new) entry->second = measurements_.SecondsPerCall(function);
  return entry->second;
}

double AdaptiveFilter::Cost(const BoundExpr& expr, Calls& paid, bool& unmeasured) {
  if (!expr.has_call) return 0;
  if (expr.kind == Kind::kSubstitution) {
    if (expr.substitution.policy == HintSubstitution::Policy::kIfKnown)
      return Cost(*expr.args[0], paid, unmeasured);
    Calls paid_without_hint = paid;
    const double plain = Cost(*expr.args[0], paid_without_hint, unmeasured);
    const double hint_cost = Cost(*expr.args[1], paid, unmeasured);
    const double unanswered = expr.args[1]->has_call ? 1 - HistoryOf(expr.name).Rate() : 1;
    const double hinted = hint_cost + unanswered * plain;
    paid.merge(paid_without_hint);
    return expr.substitution.policy == HintSubstitution::Policy::kAlways ? hinted
                                                                         : std::min(hinted, plain);
  }
  double seconds = 0;
  if (expr.kind == Kind::kCall) {
    if (!paid.insert(expr.id).second) return 0;
    const std::optional<double> own = SecondsPerRow(*expr.function);
    unmeasured |= !own;
    seconds = own.value_or(0) / (expr.function->signature().by_block ? kRowsPerBlock : 1);
  }
  for (const ExprPtr& arg : expr.args) seconds += Cost(*arg, paid, unmeasured);
  return seconds;
}

}  // namespace viva
