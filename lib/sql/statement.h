#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/status.h"
#include "viva/expr.h"
#include "viva/hint.h"
#include "viva/query.h"
#include "viva/type.h"

namespace viva {

using internal::ExprNode;
using internal::MakeExpr;
using internal::MakeQuery;
using internal::Moment;
using internal::NodeOf;
using internal::QueryNode;
using internal::Settings;
using internal::SharedNodeOf;
using internal::SourceNode;

// A name, and its offset in the SQL text if there is one.
struct Name {
  std::string text;
  int position = -1;
};

// As SQL spells them, in the order of Hint::Kind.
inline constexpr auto kHintKinds =
    std::to_array<std::string_view>({"SUPERSET", "EQUALS", "EXCLUDES", "PROXY", "STABLE"});

namespace statement {

struct Select {
  Query query;
};
struct Explain {
  Query query;
  bool analyze = false;
};

struct ExplainSample {
  Query query;
  std::int64_t frames = 0;
};
struct Explore {
  Query query;
  std::optional<std::int64_t> frames;
};
struct AddColumn {
  Name table;
  Name column;
  Expr expression;
  bool if_not_exists = false;
};
struct AddMetadata {
  Name table;
  Name column;
  Type type;
  bool if_not_exists = false;
};

// With the query's columns and rows, or else with `columns` and no row.
struct CreateTable {
  Name table;
  std::vector<Field> columns;
  std::optional<Query> rows;
  bool or_replace = false;
  bool if_not_exists = false;
};

struct Insert {
  Name table;
  std::vector<Name> columns;  // Empty for all.
  Query rows;
};

// In these two, `rows` has one source and at most a WHERE.
struct Delete {
  Query rows;
};

struct Update {
  Query rows;
  std::vector<std::pair<Name, Expr>> values;
};

struct SetTimeZone {
  Name zone;
};

struct DropColumn {
  Name table;
  Name column;
  bool if_exists = false;
};
struct DropTable {
  Name table;
  bool if_exists = false;
};
struct CreateModel {
  Name model;
  std::string source;
  bool or_replace = false;
  bool if_not_exists = false;
  std::vector<Expr> options;  // Named constants.
};
struct DropModel {
  Name model;
  bool if_exists = false;
};
struct DropFunction {
  Name function;
  bool if_exists = false;
};
struct SetModel {
  Name built_in;
  Name model;
};
struct Describe {
  Name table;
  bool videos = false;
};
struct CreateHint {
  Name table;
  Name name;
  Hint hint;
  bool or_replace = false;
  bool if_not_exists = false;
};

struct DropHint {
  Name hint;
  bool if_exists = false;
};

struct CheckHint {
  Name hint;
  std::optional<std::int64_t> sample;
};

struct SuggestHints {
  Name table;
};

struct SetAccuracy {
  Name model;
  Name function;
  std::optional<double> accuracy;
};

struct SetHourlyPrice {
  double dollars = 0;
};

struct Materialize {
  Query rows;  // One table, with at most a WHERE and settings.
  std::vector<Expr> columns;
};
struct Prefetch {
  Query rows;  // The same.
};
struct CreateIndex {
  Name table;
  Name name;
  Expr column;
  bool if_not_exists = false;
};
struct DropIndex {
  Name index;
  bool if_exists = false;
};
struct DropCache {
  std::optional<Name> function;
  std::optional<std::string> version;
};
struct Correct {
  Query rows;  // One table, with at most a WHERE.
  Name column;
  Expr value;
  std::optional<Expr> of;  // A label, a detection or a box.
};
struct DropCorrection {
  std::int64_t id = 0;
};
struct Audit {
  Query query;
  std::int64_t frames = 0;
};
struct Purge {
  Query rows;  // One table, with at most a WHERE.
};
struct DropFace {
  std::string name;
};
struct Clone {
  Name table;
  Query rows;  // One table, with at most an AT.
};
struct UndropTable {
  Name table;
};
struct SetRetention {
  Name table;
  std::optional<double> seconds;
  std::optional<Expr> except;
};
struct AcceptModel {
  Name model;
};
struct Backup {
  std::string path;
};
struct ShowRetention {};
struct ShowVersions {};
struct ShowCorrections {};
struct ShowCache {};
struct ShowIndexes {};
struct ShowHints {};
struct ShowAccuracy {};
struct ShowTables {};
struct ShowModels {};
struct ShowDefaultModels {};
struct ShowFunctions {};

}  // namespace statement

using Statement = std::variant<
    statement::ShowTables, statement::Select, statement::Explain, statement::AddColumn,
    statement::AddMetadata, statement::CreateTable, statement::Insert, statement::Delete,
    statement::Update, statement::SetTimeZone, statement::DropColumn, statement::DropTable,
    statement::CreateModel, statement::DropModel, statement::DropFunction, statement::SetModel,
    statement::Describe, statement::ShowModels, statement::ExplainSample, statement::CreateHint,
    statement::DropHint, statement::CheckHint, statement::SuggestHints, statement::ShowHints,
    statement::SetAccuracy, statement::ShowAccuracy, statement::SetHourlyPrice,
    statement::Materialize, statement::CreateIndex, statement::DropIndex, statement::DropCache,
    statement::ShowCache, statement::ShowIndexes, statement::Explore, statement::ShowDefaultModels,
    statement::ShowFunctions, statement::Prefetch, statement::Correct, statement::DropCorrection,
    statement::ShowCorrections, statement::Audit, statement::Purge, statement::DropFace,
    statement::Clone, statement::UndropTable, statement::SetRetention, statement::ShowRetention,
    statement::ShowVersions, statement::AcceptModel, statement::Backup>;

inline absl::Status TooDeep() {
  return QueryError("the query nests too deeply; the limit is ", kMaxNesting, " levels");
}

inline absl::Status MisplacedSettings() {
  return QueryError(
      "USING HINT and WITH hold for a whole statement, so they follow its outermost query");
}

inline absl::Status OutsideSubset(std::string_view what) {
  return QueryError(what,
                    " is outside VIVA's subset of SQL (see docs/sql.md). Select the columns "
                    "that you need, and hand the result to DuckDB or pandas through Arrow");
}

}  // namespace viva
