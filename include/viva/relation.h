#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "viva/expr.h"
#include "viva/options.h"
#include "viva/query.h"
#include "viva/result.h"
#include "viva/stream.h"

namespace viva {

class Engine;

// A Query and the Database to run it on. Immutable, lazy and safe to share between threads: a verb
// returns a new Relation and does no work. Query says what the verbs mean. Running one after its
// Database has closed is an error.
class Relation {
 public:
  Relation AtVersion(std::int64_t version) const { return Then(query_.AtVersion(version)); }
  Relation AtTime(const Expr& timestamp) const { return Then(query_.AtTime(timestamp)); }
  Relation Last(StreamWindow window) const { return Then(query_.Last(std::move(window))); }
  Relation Sample(double percent) const { return Then(query_.Sample(percent)); }

  Relation Where(const Expr& condition) const { return Then(query_.Where(condition)); }
  Relation Select(const std::vector<Item>& items) const { return Then(query_.Select(items)); }
  Relation GroupBy(const std::vector<Item>& keys) const { return Then(query_.GroupBy(keys)); }
  Relation Having(const Expr& condition) const { return Then(query_.Having(condition)); }
  Relation OrderBy(const std::vector<Item>& keys) const { return Then(query_.OrderBy(keys)); }
  Relation Distinct() const { return Then(query_.Distinct()); }
  Relation Limit(std::optional<std::int64_t> count, std::int64_t offset = 0) const {
    return Then(query_.Limit(count, offset));
  }
  Relation Nearest(const Expr& example, std::int64_t count,
                   const NearestOptions& options = {}) const {
    return Then(query_.Nearest(example, count, options));
  }
  Relation Subquery() const { return Then(query_.Subquery()); }

  Relation As(std::string alias) const { return Then(query_.As(std::move(alias))); }
  Relation Unnest(const Expr& list, std::string name) const {
    return Then(query_.Unnest(list, std::move(name)));
  }

  Relation Tracks(const Item& detections, const TrackOptions& options = {}) const {
    return Then(query_.Tracks(detections, options));
  }
  Relation Crossings(const Item& detections, const Expr& line,
                     const EventOptions& options = {}) const {
    return Then(query_.Crossings(detections, line, options));
  }
  Relation Visits(const Item& detections, const Expr& zone,
                  const EventOptions& options = {}) const {
    return Then(query_.Visits(detections, zone, options));
  }

  Relation Shots() const { return Then(query_.Shots()); }
  Relation People(const PeopleOptions& options = {}) const { return Then(query_.People(options)); }

  Relation UsingHint(std::string name) const { return Then(query_.UsingHint(std::move(name))); }
  Relation UsingNoHints() const { return Then(query_.UsingNoHints()); }
  Relation With(const Accuracy& accuracy) const { return Then(query_.With(accuracy)); }
  // The other's query is run on this one's database.
  Relation UnionAll(const Relation& other) const { return Then(query_.UnionAll(other.query_)); }
  Relation Join(const Relation& other, const Expr& on, JoinKind kind = JoinKind::kInner) const {
    return Then(query_.Join(other.query_, on, kind));
  }
  Relation JoinUsing(const Relation& other, std::vector<std::string> columns,
                     JoinKind kind = JoinKind::kInner) const {
    return Then(query_.JoinUsing(other.query_, std::move(columns), kind));
  }

  absl::StatusOr<Result> Run(const RunOptions& options = {}) const;
  // Follows the query's video table as it grows. It fetches any model that it lacks.
  absl::StatusOr<Subscription> Subscribe(const SubscribeOptions& options = {}) const;
  // The plan and what it should cost, a row for each plan node; see docs/planner.md. Runs no
  // function.
  absl::StatusOr<Result> Explain(const RunOptions& options = {}) const;
  // Like Explain, but also runs the query, and gives the actual costs beside the forecasts.
  absl::StatusOr<Result> ExplainAnalyze(const RunOptions& options = {}) const;
  // Tries the query's conditions on so many frames, and gives those frames.
  absl::StatusOr<Result> ExplainSample(std::int64_t frames, const RunOptions& options = {}) const;
  // A row for the plan with no hint, and for those with and without each hint that bears on the
  // query: its cost, and what it gains and loses among so many frames; see docs/hints.md.
  absl::StatusOr<Result> Explore(std::optional<std::int64_t> frames = {},
                                 const RunOptions& options = {}) const;
  // `MATERIALIZE`, on a relation that is a table with no verb but Where, UsingHint and With. It
  // computes the columns in one decode, and gives the `count` of rows.
  absl::StatusOr<Result> Materialize(const std::vector<Item>& columns,
                                     const RunOptions& options = {}) const;
  // `PREFETCH`, on such a relation too. It fetches what decoding its rows takes of remote videos,
  // and gives the `count` of rows.
  absl::StatusOr<Result> Prefetch(const RunOptions& options = {}) const;
  // `AUDIT SAMPLE frames`, of a query on one video table: so many frames for a person to judge,
  // half of which pass its Where. The aggregate `audit` takes the verdicts; see docs/audit.md.
  absl::StatusOr<Result> Audit(std::int64_t frames, const RunOptions& options = {}) const;
  // The names of the functions that Run may call, or read cached results of. It calls none.
  absl::StatusOr<std::vector<std::string>> Functions() const;
  // SQL that means the same.
  absl::StatusOr<std::string> ToSql() const;

  // These run the query, change a table in one step, and give the number of rows.
  // `CREATE [OR REPLACE] TABLE name AS ...`
  absl::StatusOr<std::int64_t> CreateTable(std::string_view name, bool replace = false,
                                           const RunOptions& options = {}) const;
  // `CREATE TABLE name CLONE ...`, on a relation that is a table with no verb but AtVersion or
  // AtTime.
  absl::Status Clone(std::string_view name) const;
  // `INSERT INTO table [(columns)] ...`
  absl::StatusOr<std::int64_t> InsertInto(std::string_view table,
                                          const std::vector<std::string>& columns = {},
                                          const RunOptions& options = {}) const;
  // `DELETE` and `UPDATE`, on a relation that is a table, or its videos, with no verb but As and
  // Where.
  absl::StatusOr<std::int64_t> Delete(const RunOptions& options = {}) const;
  absl::StatusOr<std::int64_t> Update(const std::vector<std::pair<std::string, Expr>>& values,
                                      const RunOptions& options = {}) const;

  // These two are on a table with no verb but As and Where.
  // `CORRECT`: the virtual column has this value in these rows, whatever any model says. For
  // DETECTIONS it may be a label, or NULL to remove, `of` all or of those with some label or box.
  // It gives the new rows of ShowCorrections.
  absl::StatusOr<Result> Correct(std::string_view column, const Expr& value,
                                 const std::optional<Expr>& of = {},
                                 const RunOptions& options = {}) const;
  // `PURGE`: erases what the database knows of these rows, and reports as Database::DropFace does.
  absl::StatusOr<Result> Purge(const RunOptions& options = {}) const;

  const Query& query() const { return query_; }

 private:
  friend class Database;

  Relation(std::shared_ptr<Engine> engine, Query query)
      : engine_(std::move(engine)), query_(std::move(query)) {}

  Relation Then(Query query) const { return {engine_, std::move(query)}; }

  std::shared_ptr<Engine> engine_;
  Query query_;
};

}  // namespace viva
