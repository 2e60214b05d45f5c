#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "store/catalog.h"
#include "viva/query.h"

namespace viva {

// A call in FROM whose first argument is a video table, such as `crossings(t, objects, line)`.
struct TableCall {
  // The table's metadata columns, apart from those that one of the call's `own` columns hides.
  std::vector<Item> MetadataBeside(const std::vector<Item>& own) const;

  const Table& table;
  Query rows;                 // The table, with at most a WHERE.
  std::vector<Expr> args;     // Those after the table that have no name.
  std::vector<Expr> options;  // Those that have one.
  bool is_estimated = false;  // The statement has an ERROR.
};

// A function in FROM is a macro: it stands for a query, which is planned as any subquery is.
struct TableFunction {
  std::string_view name;
  std::size_t arguments = 0;  // How many without a name follow the table.
  // For errors: those arguments in words, each after a comma, and the arguments of a sample call.
  std::string_view takes;
  std::string_view example;
  absl::StatusOr<Query> (*expand)(const TableCall& call) = nullptr;
};

// Returns true, so that a file can register its functions as it initialises a constant.
bool RegisterTableFunction(const TableFunction& function);

// The query that a source of kind kTableFunction stands for.
absl::StatusOr<Query> ExpandTableFunction(const internal::SourceNode& source,
                                          const Catalog& catalog, bool is_estimated);

}  // namespace viva
