#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "viva/expr.h"
#include "viva/options.h"
#include "viva/query.h"
#include "viva/result.h"

namespace viva {

class Engine;

// A Query and the Database to run it on. Immutable, lazy and safe to share between threads: a verb
// returns a new Relation and does no work. Query says what the verbs mean. Running one after its
// Database has closed is an error.
class Relation {
 public:
  Relation Where(const Expr& condition) const { return Then(query_.Where(condition)); }
  Relation Select(const std::vector<Item>& items) const { return Then(query_.Select(items)); }
  Relation GroupBy(const std::vector<Item>& keys) const { return Then(query_.GroupBy(keys)); }
  Relation Having(const Expr& condition) const { return Then(query_.Having(condition)); }
  Relation OrderBy(const std::vector<Item>& keys) const { return Then(query_.OrderBy(keys)); }
  Relation Distinct() const { return Then(query_.Distinct()); }
  Relation Limit(std::optional<std::int64_t> count, std::int64_t offset = 0) const {
    return Then(query_.Limit(count, offset));
  }
  Relation Subquery() const { return Then(query_.Subquery()); }

  Relation UnionAll(const Relation& other) const { return Then(query_.UnionAll(other.query_)); }

  absl::StatusOr<Result> Run(const RunOptions& options = {}) const;
  // The plan, a row for each step. Runs no function.
  absl::StatusOr<Result> Explain() const;
  // SQL that means the same.
  absl::StatusOr<std::string> ToSql() const;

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
