#include <algorithm>
#include <cmath>
#include <set>

#include "core/values.h"
#include "engine/result_data.h"
#include "optimizer/samples.h"
#include "plan/columns.h"
#include "plan/hints.h"
#include "plan/nodes.h"
#include "plan/planner.h"
#include "sql/printer.h"
#include "statements/statements.h"
#include "stats/associations.h"

namespace viva {
namespace {

using enum Hint::Kind;

// The thresholds for suggesting a hint; docs/hints.md repeats them.
constexpr std::int64_t kFewestRows = 10;  // Where A holds, where it does not, and where B holds.
constexpr std::int64_t kFewestRuns = 3;
constexpr double kLeastSaving = 0.2;
constexpr double kLeastCorrelation = 0.5;
constexpr double kFurthestSeconds = 10;
constexpr double kFewestRowsARun = 4;

// A column, or a function of the frame, and what the cache shows of it.
struct HintOperand {
  std::string name;
  std::string sql;
  ExprPtr expr;
  Runs runs;
  Value last;  // NULL if the last row's was not known.
  std::int64_t known = 0;
};

std::vector<HintOperand> FindOperands(const Table& table, const Catalog& catalog,
                                      const BindContext& bind_context) {
  std::vector<std::pair<std::string, Expr>> all;
  for (const VirtualColumn& column : table.columns) all.emplace_back(column.name, Col(column.name));
  for (const auto& [name, entry] : catalog.functions)
    all.emplace_back(name, Call(name, {Col("frame")}));
  std::vector<HintOperand> operands;
  std::set<std::string> meanings;
  for (const auto& [name, expression] : all) {
    const absl::StatusOr<ExprPtr> expr = BindOn(table, expression, bind_context);
    if (!expr.ok() || !IsScalar((*expr)->type) || (*expr)->is_constant() ||
        !meanings.insert(MeaningOf(*expr)).second)
      continue;
    operands.push_back({name, ToSql(expression).value_or(name), *expr});
  }
  return operands;
}

// Gathers what the cache shows of the operands, and turns that into hints.
class HintMiner {
 public:
  HintMiner(std::vector<HintOperand> operands, const Measurements& measurements)
      : operands_(std::move(operands)) {
    for (std::size_t b = 0; b < operands_.size(); ++b) {
      for (std::size_t a = 0; a < operands_.size(); ++a) {
        if (MayHelp(operands_[a].expr, operands_[b].expr, measurements)) pairs_.push_back({a, b});
      }
    }
  }

  // The node that gives each operand's cached value, and then the frame, time and duration.
  node::Evaluate EvaluateNode(const Table& table) const {
    const ExprList stored = ColumnsOf({.columns = FrameColumns(table)});
    node::Evaluate evaluate;
    for (const HintOperand& operand : operands_) evaluate.outputs.push_back(IfKnown(operand.expr));
    for (const auto slot : {kFrameSlot, kTimeSlot, kDurationSlot})
      evaluate.outputs.push_back(stored[slot]);
    return evaluate;
  }

  absl::Status Add(const Batch& batch) {
    const std::span<const Column> place = std::span(batch.columns).last(3);
    for (std::size_t row = 0; row < batch.size; ++row) {
      const std::int64_t video = FromHandle(place[0].data().ints[row]).video_id;
      if (video != std::exchange(video_, video)) Restart();
      const double time = place[1].data().doubles[row];
      row_seconds_ = {row_seconds_.count + 1, row_seconds_.sum + place[2].data().doubles[row]};
      for (std::size_t i = 0; i < operands_.size(); ++i) {
        HintOperand& operand = operands_[i];
        if (!operand.expr->has_call) continue;
        const Value before = std::exchange(operand.last, batch.columns[i].Get(row));
        before.is_null() || operand.last.is_null() ? operand.runs.Restart()
                                                   : operand.runs.Add(time, before != operand.last);
        operand.known += !operand.last.is_null();
      }
      for (auto& [a, b, seen] : pairs_) {
        const Column& left = batch.columns[a];
        const Column& right = batch.columns[b];
        if (!left.IsNull(row) && !right.IsNull(row))
          seen.Add(time, left.IsTrue(row), right.IsTrue(row));
      }
    }
    return absl::OkStatus();
  }

  struct Suggestion {
    HintEntry hint;
    std::int64_t rows = 0;
    std::optional<double> saving;  // The share of B's rows that it would decide.
  };

  std::vector<Suggestion> Suggestions() && {
    Restart();
    std::vector<Suggestion> all;
    for (const Pair& pair : pairs_) {
      if (std::optional<Suggestion> found = Relate(pair)) all.push_back(*std::move(found));
    }
    for (const HintOperand& b : operands_) {
      // The shortest run, rounded down to tenths of a second.
      const double seconds = std::floor(10 * b.runs.shortest() + kTimeSlack) / 10;
      const double rows_a_run = seconds / row_seconds_.value_or(1);
      if (b.runs.count() < kFewestRuns || rows_a_run < kFewestRowsARun) continue;
      all.push_back({Entry(kStable, nullptr, b, seconds), b.known, 1 - 1 / rows_a_run});
    }
    std::ranges::stable_sort(all, std::greater(), &Suggestion::saving);
    return all;
  }

 private:
  struct Pair {
    std::size_t a;
    std::size_t b;
    Association seen;
  };

  static bool MayHelp(const ExprPtr& a, const ExprPtr& b, const Measurements& measurements) {
    const auto cost = [&](const ExprPtr& expr) {
      double seconds = 0;
      for (const ExprPtr& call : CallsIn({expr}))
        seconds += measurements.SecondsPerCall(*call->function).value_or(0);
      return seconds;
    };
    // A conjunct of B is tested first anyway.
    const bool is_part = std::ranges::count(Conjuncts(b), a->id, &BoundExpr::id) != 0;
    return a->type == Type::Boolean() && b->type == Type::Boolean() && !is_part &&
           CallsIn({a, b}).size() > CallsIn({a}).size() && cost(a) <= cost(b);
  }

  static HintEntry Entry(Hint::Kind kind, const HintOperand* a, const HintOperand& b,
                         double seconds) {
    const std::string word(kHintKinds.at(static_cast<std::size_t>(kind)));
    return {.name = absl::StrCat(a ? a->name + "_" + absl::AsciiStrToLower(word) : "stable", "_",
                                 b.name),
            .kind = word,
            .a = a ? a->sql : "",
            .b = b.sql,
            .seconds = seconds};
  }

  // The strongest hint that holds between the pair.
  std::optional<Suggestion> Relate(const Pair& pair) const {
    const Association& seen = pair.seen;
    const std::int64_t with_a = seen.count(true, false) + seen.count(true, true);
    const std::int64_t with_b = seen.count(false, true) + seen.count(true, true);
    if (std::min({with_a, with_b, seen.rows() - with_a}) < kFewestRows) return std::nullopt;
    const double share_with_a = static_cast<double>(with_a) / static_cast<double>(seen.rows());
    const auto suggest = [&](Hint::Kind kind, std::optional<double> saving, double seconds = 0) {
      return Suggestion{Entry(kind, &operands_[pair.a], operands_[pair.b], seconds), seen.rows(),
                        saving};
    };
    const bool narrows = 1 - share_with_a >= kLeastSaving;
    if (seen.count(false, true) == 0 && seen.count(true, false) == 0) return suggest(kEquals, 1);
    if (seen.count(false, true) == 0 && narrows) return suggest(kSuperset, 1 - share_with_a);
    if (seen.count(true, true) == 0 && share_with_a >= kLeastSaving)
      return suggest(kExcludes, share_with_a);
    if (seen.correlation() < kLeastCorrelation) return std::nullopt;
    if (narrows && seen.furthest() <= kFurthestSeconds)
      return suggest(kSuperset, std::nullopt, std::ceil(seen.furthest()));
    return suggest(kProxy, std::nullopt);
  }

  void Restart() {
    for (HintOperand& operand : operands_) operand.last = {};
    for (Pair& pair : pairs_) pair.seen.Restart();
  }

  std::vector<HintOperand> operands_;
  std::vector<Pair> pairs_;
  std::int64_t video_ = 0;
  Mean row_seconds_;
};

}  // namespace

absl::StatusOr<Result> SuggestHints(Session& session, const Name& table_name) {
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, table_name));
  QueryContext context = session.ContextFor(catalog);
  HintMiner miner(
      FindOperands(*table, *catalog, session.BindContextFor(*catalog, std::vector{table})),
      context.measurements());
  RETURN_IF_ERROR(RunOver(*table, miner.EvaluateNode(*table), std::nullopt, context,
                          [&](const Batch& batch) { return miner.Add(batch); }));

  std::vector<std::vector<Value>> rows;
  for (const auto& [hint, known, saving] : std::move(miner).Suggestions()) {
    const auto is_same = [&](const HintEntry& other) {
      return other.kind == hint.kind && other.a == hint.a && other.b == hint.b;
    };
    if (std::ranges::any_of(table->hints, is_same)) continue;
    rows.push_back({absl::StrCat("CREATE GENERAL HINT ", Identifier(hint.name), " FOR ",
                                 Identifier(table->name), " AS ", AssertionOf(hint)),
                    hint.kind, known, saving ? *saving : Value()});
  }
  return MakeResult({{"statement", Type::Text()},
                     {"kind", Type::Text()},
                     {"rows", Type::BigInt()},
                     {"saves", Type::Double()}},
                    rows, ReportOn(session, context, watch));
}

const bool kSuggestHints = RegisterStatement({"SUGGEST HINTS FOR"}, [](const StatementParser& in) {
  return Defer(SuggestHints, in.ParseTable());
});

}  // namespace viva
