#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/edits.h"
#include "ingest/arrow_import.h"
#include "statements/registry.h"
#include "viva/database.h"

// The statements that the C++ API or another statement calls without parsing SQL; viva/database.h
// has their contracts. A statement that only SQL reaches is declared nowhere but in its own file.

namespace viva {

namespace statement {

struct CreateTable {
  Name table;
  std::vector<Field> columns;  // Used only if there is no query.
  std::optional<Query> rows;
  bool or_replace = false;
  bool if_not_exists = false;
};

struct CreateModel {
  Name model;
  std::string source;
  bool or_replace = false;
  bool if_not_exists = false;
  std::vector<Expr> options;  // Named constants.
};

}  // namespace statement

absl::StatusOr<Result> Select(Session& session, const Query& query);

// A table's columns.
absl::Status AddColumn(Session& session, const Name& table_name, const Name& column,
                       const Expr& expression, bool if_not_exists);
absl::Status AddMetadata(Session& session, const Name& table_name, const Name& column,
                         const Type& type, bool if_not_exists);
absl::Status DropColumn(Session& session, const Name& table_name, const Name& dropped,
                        bool if_exists);
absl::Status DropTable(Session& session, const Name& name, bool if_exists);
absl::StatusOr<Result> DescribeTable(Session& session, const Name& name, bool of_videos);

// Ordinary tables.
absl::StatusOr<Result> CreateTable(Session& session, const statement::CreateTable& create);
absl::Status ImportTable(Session& session, const Name& name, ArrowReader& rows, bool replace,
                         const std::filesystem::path& file);
absl::StatusOr<Result> InsertRows(Session& session, const Name& table_name,
                                  const std::vector<Name>& column_names, const Query& new_rows);

// Time travel.
absl::Status UndropTable(Session& session, const Name& name);
absl::Status Clone(Session& session, const Name& name, const Query& source);

// Corrections.
absl::StatusOr<Result> Correct(Session& session, const Query& corrected, const Name& column,
                               const Expr& value, const std::optional<Expr>& of);
absl::Status DropCorrection(Session& session, std::int64_t id);

// Hints.
absl::Status CreateHint(Session& session, const Name& table_name, const Name& name,
                        const Hint& given, bool or_replace, bool if_not_exists);
absl::Status DropHint(Session& session, const Name& name, bool if_exists);
absl::StatusOr<Result> CheckHint(Session& session, const Name& name,
                                 std::optional<std::int64_t> sample);
absl::StatusOr<Result> SuggestHints(Session& session, const Name& table_name);

// Vector indexes.
absl::StatusOr<Result> CreateIndex(Session& session, const Name& table_name, const Name& name,
                                   const Expr& column, bool if_not_exists);
absl::Status DropIndex(Session& session, const Name& name, bool if_exists);
absl::Status FreeDroppedIndexes(Session& session);

// The cache.
absl::StatusOr<Result> DropCache(Session& session, const std::optional<Name>& function,
                                 const std::optional<std::string>& version);

// Enrolled faces.
absl::Status EnrollFace(Session& session, std::string_view name, std::span<const Photo> photos);
absl::StatusOr<Result> ShowFaces(Session& session);

// EXPLAIN and EXPLORE.
absl::StatusOr<Result> Explain(Session& session, const Query& query, bool analyze);
absl::StatusOr<Result> ExplainSample(Session& session, const Query& query, std::int64_t frames);
absl::StatusOr<Result> Explore(Session& session, const Query& asked,
                               std::optional<std::int64_t> sample_size);

absl::StatusOr<Result> Audit(Session& session, const Query& audited, std::int64_t frames);
absl::StatusOr<Result> Prefetch(Session& session, const Query& wanted);
absl::StatusOr<Result> Backup(Session& session, const std::string& target);

// Models and functions.
absl::StatusOr<Result> CreateModel(Session& session, const statement::CreateModel& create);
absl::Status AcceptModel(Session& session, const Name& name);
absl::Status DropModel(Session& session, const Name& name, bool if_exists);
absl::Status SetModel(Session& session, const Name& built_in, const Name& model_name);
absl::Status DropFunction(Session& session, const Name& function, bool if_exists);

// Settings.
absl::Status SetTimeZone(Session& session, const Name& name);
absl::Status SetHourlyPrice(Session& session, double dollars);
absl::Status SetAccuracy(Session& session, const Name& model_name, const Name& function_name,
                         std::optional<double> accuracy);

}  // namespace viva
