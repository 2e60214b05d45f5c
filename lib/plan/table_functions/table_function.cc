#include "plan/table_functions/table_function.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "core/names.h"
#include "core/status.h"
#include "plan/planner.h"

namespace viva {
namespace {

std::vector<TableFunction>& TableFunctions() {
  static std::vector<TableFunction> functions;
  return functions;
}

absl::StatusOr<TableFunction> FindTableFunction(std::string_view name) {
  std::vector<std::string> known = {"unnest", "videos"};
  for (const TableFunction& function : TableFunctions()) {
    if (function.name == name) return function;
    known.emplace_back(function.name);
  }
  std::ranges::sort(known);
  return UnknownName("table function", name, known);
}

}  // namespace

std::vector<Item> TableCall::MetadataBeside(const std::vector<Item>& own) const {
  std::vector<Item> shown;
  for (const MetadataColumn& column : table.metadata) {
    const auto hides = [&](const Item& item) {
      return absl::EqualsIgnoreCase(NodeOf(item.expr).alias, column.name);
    };
    if (std::ranges::none_of(own, hides)) shown.emplace_back(Col(column.name));
  }
  return shown;
}

bool RegisterTableFunction(const TableFunction& function) {
  TableFunctions().push_back(function);
  return true;
}

absl::StatusOr<Query> ExpandTableFunction(const SourceNode& source, const Catalog& catalog,
                                          bool is_estimated) {
  ASSIGN_OR_RETURN(const TableFunction function, FindTableFunction(source.table));
  QueryNode rows = *source.subqueries[0];
  if (rows.select.size() == 1 && NodeOf(rows.select[0]).kind == ExprNode::Kind::kStar)
    rows.select.clear();
  const std::vector<Expr>& args = source.rows[0];
  const auto is_named = [](const Expr& arg) { return !NodeOf(arg).argument_name.empty(); };
  const auto options = std::ranges::find_if(args, is_named);
  if (!rows.IsOneTable() || std::cmp_not_equal(options - args.begin(), function.arguments) ||
      !std::all_of(options, args.end(), is_named)) {
    return QueryError(function.name, " takes a video table with at most a WHERE", function.takes,
                      ": ", function.name, "(", function.example, ")");
  }
  SourceNode videos = rows.from[0];
  videos.kind = SourceNode::Kind::kVideos;
  ASSIGN_OR_RETURN(const Table* table, TableIn(catalog, videos));
  rows.settings = {};
  return function.expand({*table,
                          MakeQuery(std::move(rows)),
                          {args.begin(), options},
                          {options, args.end()},
                          is_estimated});
}

}  // namespace viva
