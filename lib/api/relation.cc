#include "viva/relation.h"

#include "engine/engine.h"
#include "engine/materialize.h"
#include "erasure/erasure.h"
#include "sql/printer.h"
#include "statements/statements.h"
#include "streaming/subscriber.h"

namespace viva {
namespace {

absl::StatusOr<std::int64_t> CountIn(const absl::StatusOr<Result>& result) {
  RETURN_IF_ERROR(result.status());
  return result->Get(0, 0).As<std::int64_t>();
}

}  // namespace

absl::StatusOr<Result> Relation::Run(const RunOptions& options) const {
  return engine_->Run(options, viva::Select, query_);
}

absl::StatusOr<Subscription> Relation::Subscribe(const SubscribeOptions& options) const {
  return engine_->Run({}, Subscriber::Start, query_, options);
}

absl::Status Relation::Clone(std::string_view name) const {
  return engine_->Run({}, viva::Clone, Name{std::string(name)}, query_);
}

absl::StatusOr<Result> Relation::Explain(const RunOptions& options) const {
  return engine_->Run(options, viva::Explain, query_, false);
}

absl::StatusOr<Result> Relation::ExplainAnalyze(const RunOptions& options) const {
  return engine_->Run(options, viva::Explain, query_, true);
}

absl::StatusOr<Result> Relation::ExplainSample(std::int64_t frames,
                                               const RunOptions& options) const {
  return engine_->Run(options, viva::ExplainSample, query_, frames);
}

absl::StatusOr<Result> Relation::Explore(std::optional<std::int64_t> frames,
                                         const RunOptions& options) const {
  return engine_->Run(options, viva::Explore, query_, frames);
}

absl::StatusOr<Result> Relation::Materialize(const std::vector<Item>& columns,
                                             const RunOptions& options) const {
  std::vector<Expr> exprs;
  for (const Item& column : columns) exprs.push_back(column.expr);
  return engine_->Run(options, viva::Materialize, query_, exprs);
}

absl::StatusOr<Result> Relation::Prefetch(const RunOptions& options) const {
  return engine_->Run(options, viva::Prefetch, query_);
}

absl::StatusOr<Result> Relation::Audit(std::int64_t frames, const RunOptions& options) const {
  return engine_->Run(options, viva::Audit, query_, frames);
}

absl::StatusOr<Result> Relation::Correct(std::string_view column, const Expr& value,
                                         const std::optional<Expr>& of,
                                         const RunOptions& options) const {
  return engine_->Run(options, viva::Correct, query_, Name{std::string(column)}, value, of);
}

absl::StatusOr<Result> Relation::Purge(const RunOptions& options) const {
  return engine_->Run(options, viva::Purge, query_);
}

absl::StatusOr<std::vector<std::string>> Relation::Functions() const {
  return engine_->Run({}, FunctionsReachedBy, query_);
}

absl::StatusOr<std::string> Relation::ToSql() const { return viva::ToSql(query_); }

absl::StatusOr<std::int64_t> Relation::CreateTable(std::string_view name, bool replace,
                                                   const RunOptions& options) const {
  return CountIn(
      engine_->Run(options, viva::CreateTable,
                   statement::CreateTable{Name{std::string(name)}, {}, query_, replace}));
}

absl::StatusOr<std::int64_t> Relation::InsertInto(std::string_view table,
                                                  const std::vector<std::string>& columns,
                                                  const RunOptions& options) const {
  std::vector<Name> names;
  for (const std::string& column : columns) names.push_back({column});
  return CountIn(engine_->Run(options, InsertRows, Name{std::string(table)}, names, query_));
}

absl::StatusOr<std::int64_t> Relation::Delete(const RunOptions& options) const {
  return CountIn(engine_->Run(options, viva::DeleteRows, query_));
}

absl::StatusOr<std::int64_t> Relation::Update(
    const std::vector<std::pair<std::string, Expr>>& values, const RunOptions& options) const {
  Assignments assignments;
  for (const auto& [column, value] : values) assignments.emplace_back(Name{column}, value);
  return CountIn(engine_->Run(options, UpdateRows, query_, assignments));
}

}  // namespace viva
