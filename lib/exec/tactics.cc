#include "exec/tactics.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "exec/allowance.h"
#include "viva/error.h"

namespace viva {
namespace {

using Kind = Term::Kind;

// How many rows of this query the earlier ones count for, at most.
constexpr double kWeightOfEarlier = 20;
// A hint that has not paid is still tried on this share of the rows, since footage changes.
constexpr double kRetriedShare = 0.02;
// Decoding only ever breaks a tie here, so a typical figure will do.
constexpr double kSecondsToDecode = 1e-3;
// Between a table of one frame a second and one of all, which is near enough to order by.
constexpr double kRowsABlock = 150;
// With more, ordering them again after each pick would itself be a cost.
constexpr std::size_t kMostOperandsReranked = 16;

bool ReadsPixels(const Term& term) {
  return term.reads_pixels() || std::ranges::any_of(term.args, [](const TermPtr& arg) {
           return arg->has_call && ReadsPixels(*arg);
         });
}

}  // namespace

double Tactics::History::Rate(double further_successes) const {
  const double weight = std::min(earlier.count, kWeightOfEarlier);
  return (seen.sum + weight * earlier.value_or(0) + further_successes + 1) /
         (seen.count + weight + further_successes + 2);
}

std::vector<const Term*> Tactics::Order(const Term& junction) {
  std::vector<const Term*> order;
  std::vector<std::pair<double, const Term*>> costly;
  for (const TermPtr& operand : junction.args) {
    operand->has_call ? costly.push_back({0, operand.get()}) : order.push_back(operand.get());
  }
  const std::scoped_lock lock(mutex_);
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
      std::ranges::stable_sort(costly, {}, &std::pair<double, const Term*>::first);
    }
    order.push_back(costly.front().second);
    costly.erase(costly.begin());
    if (!costly.empty()) Cost(*order.back(), paid, unmeasured);
  }
  return order;
}

bool Tactics::IsWorthAsking(const Term& inference, std::size_t rows) {
  const std::scoped_lock lock(mutex_);
  // What the first takes beyond the second, and the other way round.
  const auto excess = [&](const Term& term, const Term& other) -> std::optional<double> {
    Calls paid;
    bool unmeasured = false;
    Cost(other, paid, unmeasured);
    unmeasured = false;
    const double seconds = Cost(term, paid, unmeasured);
    if (unmeasured) return std::nullopt;
    return seconds + (ReadsPixels(term) && !ReadsPixels(other) ? kSecondsToDecode : 0);
  };
  // The query's own function is measured first, since its results are of use whatever comes of it.
  const std::optional<double> saving = excess(*inference.args[0], *inference.args[1]);
  if (!saving) return false;
  const double price = excess(*inference.args[1], *inference.args[0]).value_or(0);
  History& history = HistoryOf(inference.name);
  if (price < *saving * history.Rate(kRetriedShare * history.passed_over)) return true;
  history.passed_over += static_cast<double>(rows);
  return false;
}

void Tactics::NoteTruths(const Term& condition, std::size_t rows, std::size_t truths) {
  if (condition.IsScalar("NOT")) return NoteTruths(*condition.args[0], rows, rows - truths);
  Note(TruthsKey(condition), rows, truths);
}

void Tactics::NoteAnswers(const Term& inference, std::size_t rows, std::size_t answers) {
  Note(inference.name, rows, answers);
}

void Tactics::NoteTruthsLeft(const Term& inference, std::size_t rows, std::size_t truths) {
  Note(TruthsLeftKey(inference), rows, truths);
}

void Tactics::NoteFailure(const absl::Status& error) {
  const std::scoped_lock lock(mutex_);
  if (error.code() == kStopped || IsUnaffordable(error) || std::exchange(has_warned_, true)) return;
  tally_->Warn(absl::StrCat("a hint was of no use on some rows: ", error.message()));
}

void Tactics::Keep() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, history] : histories_) measurements_.NoteRate(key, history.seen);
}

void Tactics::Note(const std::string& key, std::size_t rows, std::size_t successes) {
  if (rows == 0) return;
  const std::scoped_lock lock(mutex_);
  Mean& seen = HistoryOf(key).seen;
  seen.count += static_cast<double>(rows);
  seen.sum += static_cast<double>(successes);
}

Tactics::History& Tactics::HistoryOf(const std::string& key) {
  const auto [entry, is_new] = histories_.try_emplace(key);
  if (is_new) entry->second.earlier = measurements_.Rate(key);
  return entry->second;
}

double Tactics::TruthRate(const Term& condition) {
  if (condition.IsScalar("NOT")) return 1 - TruthRate(*condition.args[0]);
  return HistoryOf(TruthsKey(condition)).Rate();
}

std::optional<double> Tactics::SecondsPerRow(const Function& function) {
  if (function.cost() > 0) return function.cost();
  const auto [entry, is_new] = earlier_costs_.try_emplace(&function);
  if (is_new) entry->second = measurements_.SecondsPerCall(function);
  return entry->second;
}

double Tactics::Cost(const Term& term, Calls& paid, bool& unmeasured) {
  if (!term.has_call) return 0;
  if (term.kind == Kind::kInfer) {
    if (term.inference.policy == Inference::Policy::kIfKnown)
      return Cost(*term.args[0], paid, unmeasured);
    Calls without_it = paid;
    const double plain = Cost(*term.args[0], without_it, unmeasured);
    const double asking = Cost(*term.args[1], paid, unmeasured);
    const double silent = term.args[1]->has_call ? 1 - HistoryOf(term.name).Rate() : 1;
    const double hinted = asking + silent * plain;
    paid.merge(without_it);
    return term.inference.policy == Inference::Policy::kAlways ? hinted : std::min(hinted, plain);
  }
  double seconds = 0;
  if (term.kind == Kind::kCall) {
    if (!paid.insert(term.id).second) return 0;
    const std::optional<double> own = SecondsPerRow(*term.function);
    unmeasured |= !own;
    seconds = own.value_or(0) / (term.function->signature().by_block ? kRowsABlock : 1);
  }
  for (const TermPtr& arg : term.args) seconds += Cost(*arg, paid, unmeasured);
  return seconds;
}

}  // namespace viva
