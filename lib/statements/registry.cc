#include "statements/registry.h"

#include <limits>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/values.h"
#include "statements/statements.h"

namespace viva {
namespace {

// The parsers by their keywords. A phrase sorts after any phrase that it begins with.
std::map<std::string_view, ParseStatement>& Registered() {
  static std::map<std::string_view, ParseStatement> statements;
  return statements;
}

// Takes the words that some statement begins with, and lists those that could have come next.
void FailUnknown(TokenStream& tokens) {
  std::size_t taken = 0;
  std::set<std::string> next;
  for (const auto& [phrase, parse] : Registered()) {
    const std::vector<std::string> words = absl::StrSplit(std::string(phrase), ' ');
    std::size_t seen = 0;
    while (tokens.Sees(words[seen], seen)) ++seen;
    if (seen > taken) next.clear();
    taken = std::max(taken, seen);
    if (seen == taken) next.insert(absl::StrJoin(std::span(words).subspan(seen), " "));
  }
  for (std::size_t i = 0; i < taken; ++i) tokens.Take();
  const std::string last = next.extract(std::prev(next.end())).value();
  tokens.FailExpecting(taken == 0     ? "a statement"
                       : next.empty() ? last
                                      : absl::StrJoin(next, ", ") + " or " + last);
}

Statement ParseOne(TokenStream& tokens, QueryParser& query) {
  if (query.SeesQuery() || tokens.Sees("(")) return Defer(Select, query.ParseQuery());
  for (const auto& [phrase, parse] : std::views::reverse(Registered())) {
    if (tokens.Accept(phrase))
      return parse({tokens, query, phrase.starts_with("CREATE OR REPLACE")});
  }
  FailUnknown(tokens);
  return {};
}

const bool kOtherCreate = RegisterStatement({"CREATE"}, [](const StatementParser& in) {
  in.tokens.Accept("OR REPLACE");
  if (in.tokens.Accept("GENERAL") || in.tokens.Accept("EXPLICIT")) in.tokens.Expect("HINT");
  in.tokens.Fail(OutsideSubset("any CREATE but of a TABLE, a MODEL, a HINT or a new INDEX"),
                 in.tokens.Peek().position);
  return Statement();
});

}  // namespace

bool RegisterStatement(std::initializer_list<std::string_view> keywords,
                       const ParseStatement& parse) {
  return std::ranges::all_of(keywords, [&](std::string_view phrase) {
    return Registered().emplace(phrase, parse).second;
  });
}

bool RegisterStatement(std::string_view keywords, absl::StatusOr<Result> (*run)(Session&)) {
  return RegisterStatement({keywords}, [run](const StatementParser&) { return Statement(run); });
}

bool RegisterDrop(std::string_view keywords, absl::Status (*drop)(Session&, const Name&, bool)) {
  return RegisterStatement({keywords}, [drop](const StatementParser& in) {
    const bool if_exists = in.tokens.Accept("IF EXISTS");
    return Defer(drop, in.tokens.ExpectName("a name"), if_exists);
  });
}

absl::StatusOr<std::vector<Statement>> ParseScript(std::string_view sql,
                                                   std::span<const Value> parameters) {
  std::vector<Statement> script;
  RETURN_IF_ERROR(ParseAll(sql, parameters, [&](TokenStream& tokens, QueryParser& query) {
    do {
      script.push_back(ParseOne(tokens, query));
      if (tokens.Peek().kind != Token::Kind::kEnd && !tokens.Sees(";"))
        tokens.FailExpecting("the end of the statement");
      while (tokens.Sees(";")) tokens.Take();
    } while (tokens.Peek().kind != Token::Kind::kEnd);
  }));
  return script;
}

Name StatementParser::ParseText(std::string_view what) const {
  const int position = tokens.Peek().position;
  const Value text = NodeOf(query.ParseExpr()).value;
  if (!text.Is<std::string>())
    tokens.Fail(QueryError("expected ", what, ", in single quotes"), position);
  return {text.ToString(), position};
}

Type StatementParser::ParseColumnType() const {
  const Name name = query.ParseTypeName();
  const std::optional<Type> type = ParseType(name.text);
  if (!type) tokens.Fail(UnknownType(name.text), name.position);
  if (tokens.Sees("NOT NULL")) tokens.Fail(OutsideSubset("a constraint"), tokens.Peek().position);
  return type.value_or(Type());
}

Query StatementParser::ParseWhere(SourceNode table) const {
  QueryNode rows{.from = {std::move(table)}};
  if (tokens.Accept("WHERE")) rows.where = query.ParseExpr();
  return MakeQuery(std::move(rows));
}

Query StatementParser::ParseRowsWithSettings() const {
  QueryNode rows = NodeOf(ParseWhere(query.ParseSource()));
  rows.settings = query.ParseSettings();
  return MakeQuery(std::move(rows));
}

std::optional<std::int64_t> StatementParser::ParseSample() const {
  if (!tokens.Accept("SAMPLE")) return std::nullopt;
  return query.ParseCount("SAMPLE").value_or(std::numeric_limits<std::int64_t>::max());
}

}  // namespace viva
