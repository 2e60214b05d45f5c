#include <algorithm>
#include <cmath>
#include <set>

#include "core/values.h"
#include "database/hint_catalog.h"
#include "database/result_data.h"
#include "database/samples.h"
#include "plan/columns.h"
#include "plan/hints.h"
#include "plan/planner.h"
#include "plan/steps.h"
#include "sql/printer.h"
#include "stats/associations.h"

namespace viva {
namespace {

using enum Hint::Kind;

// What it takes to suggest a hint; docs/hints.md repeats these.
constexpr std::int64_t kFewestRows = 10;  // On either side of what it claims.
constexpr std::int64_t kFewestRuns = 3;
constexpr double kLeastSaving = 0.2;
constexpr double kLeastCorrelation = 0.5;
constexpr double kFurthestSeconds = 10;
constexpr double kFewestRowsARun = 4;

// A column, or a function of the frame, and what the cache shows of it.
struct Topic {
  std::string name;
  std::string sql;
  TermPtr term;
  Runs runs;
  Value last;  // NULL if the last row's was not known.
  std::int64_t known = 0;
};

std::vector<Topic> FindTopics(const Table& table, const Catalog& catalog,
                              const Vocabulary& vocabulary) {
  std::vector<std::pair<std::string, Expr>> all;
  for (const VirtualColumn& column : table.columns) all.emplace_back(column.name, Col(column.name));
  for (const auto& [name, entry] : catalog.functions)
    all.emplace_back(name, Call(name, {Col("frame")}));
  std::vector<Topic> topics;
  std::set<std::string> meanings;
  for (const auto& [name, expression] : all) {
    const absl::StatusOr<TermPtr> term = BindOn(table, expression, vocabulary);
    if (!term.ok() || !IsScalar((*term)->type) || (*term)->is_constant() ||
        !meanings.insert(MeaningOf(*term)).second)
      continue;
    topics.push_back({name, ToSql(expression).value_or(name), *term});
  }
  return topics;
}

// Gathers what the cache shows of the topics, and turns that into hints.
class Evidence {
 public:
  Evidence(std::vector<Topic> topics, const Measurements& measurements)
      : topics_(std::move(topics)) {
    for (std::size_t b = 0; b < topics_.size(); ++b) {
      for (std::size_t a = 0; a < topics_.size(); ++a) {
        if (MayHelp(topics_[a].term, topics_[b].term, measurements)) pairs_.push_back({a, b});
      }
    }
  }

  // The topics' values, and then the frame, the time and the duration.
  step::Evaluate Question(const Table& table) const {
    const Terms stored = ColumnsOf({.columns = FrameColumns(table)});
    step::Evaluate question;
    for (const Topic& topic : topics_) question.outputs.push_back(IfKnown(topic.term));
    question.outputs.insert(question.outputs.end(),
                            {stored[kFrameSlot], stored[kTimeSlot], stored[kDurationSlot]});
    return question;
  }

  void Add(const Batch& batch) {
    const std::span<const Column> place = std::span(batch.columns).last(3);
    for (std::size_t row = 0; row < batch.size; ++row) {
      const std::int64_t video = FromHandle(place[0].data().ints[row]).video_id;
      if (video != std::exchange(video_, video)) Restart();
      const double time = place[1].data().doubles[row];
      row_seconds_ = {row_seconds_.count + 1, row_seconds_.sum + place[2].data().doubles[row]};
      for (std::size_t i = 0; i < topics_.size(); ++i) {
        Topic& topic = topics_[i];
        if (!topic.term->has_call) continue;
        const Value before = std::exchange(topic.last, batch.columns[i].Get(row));
        before.is_null() || topic.last.is_null() ? topic.runs.Restart()
                                                 : topic.runs.Add(time, before != topic.last);
        topic.known += !topic.last.is_null();
      }
      for (auto& [a, b, seen] : pairs_) {
        const Column& left = batch.columns[a];
        const Column& right = batch.columns[b];
        if (!left.IsNull(row) && !right.IsNull(row))
          seen.Add(time, left.IsTrue(row), right.IsTrue(row));
      }
    }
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
    for (const Topic& b : topics_) {
      // In tenths, and rounded down.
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

  static bool MayHelp(const TermPtr& a, const TermPtr& b, const Measurements& measurements) {
    const auto cost = [&](const TermPtr& term) {
      double seconds = 0;
      for (const TermPtr& call : CallsIn({term}))
        seconds += measurements.SecondsPerCall(*call->function).value_or(0);
      return seconds;
    };
    // What is a conjunct of B is already tested first.
    const bool is_part = std::ranges::count(Conjuncts(b), a->id, &Term::id) != 0;
    return a->type == Type::Boolean() && b->type == Type::Boolean() && !is_part &&
           CallsIn({a, b}).size() > CallsIn({a}).size() && cost(a) <= cost(b);
  }

  static HintEntry Entry(Hint::Kind kind, const Topic* a, const Topic& b, double seconds) {
    const std::string word(kHintKinds.at(static_cast<std::size_t>(kind)));
    return {.name = absl::StrCat(a ? a->name + "_" + absl::AsciiStrToLower(word) : "stable", "_",
                                 b.name),
            .kind = word,
            .a = a ? a->sql : "",
            .b = b.sql,
            .seconds = seconds};
  }

  // The strongest that holds.
  std::optional<Suggestion> Relate(const Pair& pair) const {
    const Association& seen = pair.seen;
    const std::int64_t with_a = seen.count(true, false) + seen.count(true, true);
    const std::int64_t with_b = seen.count(false, true) + seen.count(true, true);
    if (std::min({with_a, with_b, seen.rows() - with_a}) < kFewestRows) return std::nullopt;
    const double share_with_a = static_cast<double>(with_a) / static_cast<double>(seen.rows());
    const auto suggest = [&](Hint::Kind kind, std::optional<double> saving, double seconds = 0) {
      return Suggestion{Entry(kind, &topics_[pair.a], topics_[pair.b], seconds), seen.rows(),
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
    for (Topic& topic : topics_) topic.last = {};
    for (Pair& pair : pairs_) pair.seen.Restart();
  }

  std::vector<Topic> topics_;
  std::vector<Pair> pairs_;
  std::int64_t video_ = 0;
  Mean row_seconds_;
};

}  // namespace

absl::StatusOr<Result> SuggestHints(Session& session, const statement::SuggestHints& suggest) {
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, suggest.table));
  QueryContext context = session.ContextFor(catalog);
  Evidence evidence(FindTopics(*table, *catalog,
                               session.VocabularyFor(*catalog, FunctionCatalog::Use::kCheckTypes,
                                                     std::vector{table})),
                    context.measurements);
  RETURN_IF_ERROR(
      RunOver(*table, evidence.Question(*table), std::nullopt, context, [&](const Batch& batch) {
        evidence.Add(batch);
        return absl::OkStatus();
      }));

  std::vector<std::vector<Value>> rows;
  for (const auto& [hint, known, saving] : std::move(evidence).Suggestions()) {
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

}  // namespace viva
