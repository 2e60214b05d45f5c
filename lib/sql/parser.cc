#include "sql/parser.h"

#include "sql/query_parser.h"

namespace viva {
namespace {

Statement ParseAlterTable(TokenStream& tokens, QueryParser& parser) {
  const Name table = tokens.ExpectName("the name of a table");
  if (tokens.Accept("DROP")) {
    tokens.Accept("COLUMN");
    const bool if_exists = tokens.Accept("IF EXISTS");
    return statement::DropColumn{table, tokens.ExpectName("the name of a column"), if_exists};
  }
  if (!tokens.Accept("ADD")) tokens.FailExpecting("ADD or DROP");
  tokens.Accept("COLUMN");
  const bool if_not_exists = tokens.Accept("IF NOT EXISTS");
  const Name column = tokens.ExpectName("the name of a column");
  tokens.Expect("AS");
  return statement::AddColumn{table, column, parser.ParseExpr(), if_not_exists};
}

Statement ParseCreate(TokenStream& tokens, QueryParser& parser) {
  statement::CreateModel create{.or_replace = tokens.Accept("OR REPLACE")};
  if (!tokens.Accept("MODEL")) {
    tokens.Fail(OutsideSubset("any CREATE but CREATE MODEL"), tokens.Peek().position);
  }
  create.if_not_exists = tokens.Accept("IF NOT EXISTS");
  create.model = tokens.ExpectName("the name of a model");
  tokens.Expect("FROM");
  const int position = tokens.Peek().position;
  const Expr source = parser.ParseExpr();
  if (const Value& text = NodeOf(source).value; text.Is<std::string>()) {
    create.source = text.As<std::string>();
  } else {
    tokens.Fail(QueryError("expected 'hf://owner/name' or a folder, in single quotes"), position);
  }
  return create;
}

Statement ParseDrop(TokenStream& tokens) {
  const bool model = tokens.Accept("MODEL");
  const bool function = !model && tokens.Accept("FUNCTION");
  if (!model && !function && !tokens.Accept("TABLE"))
    tokens.FailExpecting("TABLE, MODEL or FUNCTION");
  const bool if_exists = tokens.Accept("IF EXISTS");
  const Name name = tokens.ExpectName("a name");
  if (model) return statement::DropModel{name, if_exists};
  if (function) return statement::DropFunction{name, if_exists};
  return statement::DropTable{name, if_exists};
}

Statement ParseSetModel(TokenStream& tokens) {
  tokens.Expect("MODEL FOR");
  const Name built_in = tokens.ExpectName("the name of a built-in");
  tokens.Expect("=");
  return statement::SetModel{built_in, tokens.ExpectName("the name of a model")};
}

Statement ParseDescribe(TokenStream& tokens) {
  const bool videos = tokens.Accept("videos (");
  const Name table = tokens.ExpectName("the name of a table");
  if (videos) tokens.Expect(")");
  return statement::Describe{table, videos};
}

Statement ParseAny(TokenStream& tokens, QueryParser& parser) {
  if (tokens.Sees("SELECT") || tokens.Sees("WITH") || tokens.Sees("("))
    return statement::Select{MakeQuery(parser.ParseQuery())};
  if (tokens.Accept("EXPLAIN")) return statement::Explain{MakeQuery(parser.ParseQuery())};
  if (tokens.Accept("ALTER TABLE")) return ParseAlterTable(tokens, parser);
  if (tokens.Accept("CREATE")) return ParseCreate(tokens, parser);
  if (tokens.Accept("DROP")) return ParseDrop(tokens);
  if (tokens.Accept("SET")) return ParseSetModel(tokens);
  if (tokens.Accept("DESCRIBE")) return ParseDescribe(tokens);
  if (tokens.Accept("SHOW MODELS")) return statement::ShowModels{};
  if (tokens.Accept("SHOW TABLES")) return statement::ShowTables{};
  tokens.FailExpecting(tokens.Accept("SHOW") ? "TABLES or MODELS" : "a statement");
  return {};
}

}  // namespace

absl::StatusOr<std::vector<Statement>> ParseScript(std::string_view sql,
                                                   std::span<const Value> parameters) {
  ASSIGN_OR_RETURN(std::vector<Token> all, Tokenize(sql));
  TokenStream tokens(std::move(all));
  QueryParser parser(tokens, parameters);
  std::vector<Statement> script;
  do {
    script.push_back(ParseAny(tokens, parser));
    if (tokens.Peek().kind != Token::Kind::kEnd && !tokens.Sees(";"))
      tokens.FailExpecting("the end of the statement");
    while (tokens.Sees(";")) tokens.Take();
  } while (tokens.Peek().kind != Token::Kind::kEnd);
  RETURN_IF_ERROR(tokens.status());
  if (parser.parameters_used() < parameters.size()) {
    return QueryError(parameters.size(), " parameters were given, but the SQL takes ",
                      parser.parameters_used());
  }
  return script;
}

absl::StatusOr<Expr> ParseExpression(std::string_view sql) {
  ASSIGN_OR_RETURN(std::vector<Token> all, Tokenize(sql));
  TokenStream tokens(std::move(all));
  Expr expr = QueryParser(tokens, {}).ParseExpr();
  if (tokens.Peek().kind != Token::Kind::kEnd) tokens.FailExpecting("the end of the expression");
  RETURN_IF_ERROR(tokens.status());
  return expr;
}

}  // namespace viva
