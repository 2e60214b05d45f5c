#include "sql/parser.h"

#include "sql/lexer.h"

namespace viva {

absl::Status ParseAll(std::string_view sql, std::span<const Value> parameters,
                      absl::FunctionRef<void(TokenStream&, QueryParser&)> parse) {
  ASSIGN_OR_RETURN(std::vector<Token> all, Tokenize(sql));
  TokenStream tokens(std::move(all));
  QueryParser parser(tokens, parameters);
  parse(tokens, parser);
  RETURN_IF_ERROR(tokens.status());
  if (parser.parameters_used() >= parameters.size()) return absl::OkStatus();
  return QueryError(parameters.size(), " parameters were given, but the SQL takes ",
                    parser.parameters_used());
}

absl::StatusOr<Query> ParseSelect(std::string_view sql, std::span<const Value> parameters) {
  std::optional<Query> query;
  RETURN_IF_ERROR(ParseAll(sql, parameters, [&](TokenStream& tokens, QueryParser& parser) {
    if (parser.SeesQuery() || tokens.Sees("(")) query = parser.ParseQuery();
    if (query && tokens.Peek().kind != Token::Kind::kEnd && !tokens.Sees(";"))
      tokens.FailExpecting("the end of the statement");
    while (tokens.Sees(";")) tokens.Take();
    if (!query || tokens.Peek().kind != Token::Kind::kEnd)
      tokens.Fail(QueryError("expected one SELECT, and no other statement"),
                  tokens.Peek().position);
  }));
  return *std::move(query);
}

absl::StatusOr<Expr> ParseExpression(std::string_view sql) {
  std::optional<Expr> expr;
  RETURN_IF_ERROR(ParseAll(sql, {}, [&](TokenStream& tokens, QueryParser& parser) {
    expr = parser.ParseExpr();
    if (tokens.Peek().kind != Token::Kind::kEnd) tokens.FailExpecting("the end of the expression");
  }));
  return *std::move(expr);
}

}  // namespace viva
