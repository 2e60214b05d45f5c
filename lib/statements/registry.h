#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/result_data.h"
#include "engine/session.h"
#include "sql/parser.h"

namespace viva {

// A parsed statement, ready to run. One that changes rows gives their count, and any other that
// changes the catalog gives no columns.
using Statement = std::function<absl::StatusOr<Result>(Session&)>;

// The statement that calls `run(session, args...)`, which returns a Status or a StatusOr<Result>.
Statement Defer(auto run, auto... args) {
  return [run, ... args = std::move(args)](Session& session) -> absl::StatusOr<Result> {
    auto done = run(session, args...);
    if constexpr (std::same_as<decltype(done), absl::Status>)
      return done.ok() ? MakeResult({}, {}) : done;
    else
      return done;
  };
}

// What a statement's parser reads from, once its keywords have been taken.
struct StatementParser {
  Name ParseTable() const { return tokens.ExpectName("the name of a table"); }
  // A constant in single quotes, or a parameter. `what` is what an error asks for.
  Name ParseText(std::string_view what) const;
  Type ParseColumnType() const;
  // The rows of `table` that pass an optional WHERE.
  Query ParseWhere(SourceNode table) const;
  // A table, and then an optional WHERE, USING HINT and WITH.
  Query ParseRowsWithSettings() const;
  // None unless SAMPLE comes next.
  std::optional<std::int64_t> ParseSample() const;

  TokenStream& tokens;
  QueryParser& query;
  bool or_replace = false;  // The keywords began with CREATE OR REPLACE.
};

// Has `parse` read each statement that begins with one of `keywords`, such as "DROP HINT". The
// longest match wins. A statement's file calls it to initialise a constant; see backup.cc.
using ParseStatement = std::function<Statement(const StatementParser& in)>;
bool RegisterStatement(std::initializer_list<std::string_view> keywords,
                       const ParseStatement& parse);
// Registers a statement that consists of its keywords alone.
bool RegisterStatement(std::string_view keywords, absl::StatusOr<Result> (*run)(Session&));

// Registers a statement that goes on with `[IF EXISTS] name`.
bool RegisterDrop(std::string_view keywords,
                  absl::Status (*drop)(Session&, const Name&, bool if_exists));

// A script has at least one statement.
absl::StatusOr<std::vector<Statement>> ParseScript(std::string_view sql,
                                                   std::span<const Value> parameters);

}  // namespace viva
