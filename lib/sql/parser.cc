#include "sql/parser.h"

#include <limits>
#include "core/values.h"
#include "sql/query_parser.h"

namespace viva {
namespace {

Type ParseColumnType(TokenStream& tokens, QueryParser& parser) {
  const Name name = parser.ParseTypeName();
  const std::optional<Type> type = ParseType(name.text);
  if (!type) tokens.Fail(UnknownType(name.text), name.position);
  if (tokens.Sees("NOT NULL")) tokens.Fail(OutsideSubset("a constraint"), tokens.Peek().position);
  return type.value_or(Type());
}

Name ParseText(TokenStream& tokens, QueryParser& parser, std::string_view what) {
  const int position = tokens.Peek().position;
  const Value text = NodeOf(parser.ParseExpr()).value;
  if (!text.Is<std::string>())
    tokens.Fail(QueryError("expected ", what, ", in single quotes"), position);
  return {text.ToString(), position};
}

Statement ParseAlterTable(TokenStream& tokens, QueryParser& parser) {
  const Name table = tokens.ExpectName("the name of a table");
  if (tokens.Accept("DROP")) {
    tokens.Accept("COLUMN");
    const bool if_exists = tokens.Accept("IF EXISTS");
    return statement::DropColumn{table, tokens.ExpectName("the name of a column"), if_exists};
  }
  if (tokens.Accept("SET RETENTION")) {
    if (tokens.Accept("FOREVER")) return statement::SetRetention{table};
    statement::SetRetention set{table, parser.ParseSeconds("DAYS, HOURS, MINUTES or SECONDS")};
    if (tokens.Accept("EXCEPT WHERE")) set.except = parser.ParseExpr();
    return set;
  }
  if (!tokens.Accept("ADD")) tokens.FailExpecting("ADD, DROP or SET RETENTION");
  tokens.Accept("COLUMN");
  const bool if_not_exists = tokens.Accept("IF NOT EXISTS");
  const Name column = tokens.ExpectName("the name of a column");
  if (tokens.SeesName() && ParseType(tokens.Peek().text))
    return statement::AddMetadata{table, column, ParseColumnType(tokens, parser), if_not_exists};
  tokens.Expect("AS");
  return statement::AddColumn{table, column, parser.ParseExpr(), if_not_exists};
}

Statement ParseCreateHint(TokenStream& tokens, QueryParser& parser, bool or_replace) {
  const bool is_explicit = !tokens.Accept("GENERAL") && tokens.Accept("EXPLICIT");
  tokens.Expect("HINT");
  const bool if_not_exists = tokens.Accept("IF NOT EXISTS");
  const Name name = tokens.ExpectName("a name for the hint");
  tokens.Expect("FOR");
  const Name table = tokens.ExpectName("the name of a table");
  tokens.Expect("AS");
  const Hint hint = parser.ParseHint();
  return statement::CreateHint{table, name, is_explicit ? hint.Explicit() : hint, or_replace,
                               if_not_exists};
}

Statement ParseCreateIndex(TokenStream& tokens, QueryParser& parser) {
  const bool if_not_exists = tokens.Accept("IF NOT EXISTS");
  const Name name = tokens.ExpectName("a name for the index");
  tokens.Expect("ON");
  const Name table = tokens.ExpectName("the name of a table");
  tokens.Expect("(");
  const Expr column = parser.ParseExpr();
  tokens.Expect(")");
  return statement::CreateIndex{table, name, column, if_not_exists};
}

Statement ParseCreate(TokenStream& tokens, QueryParser& parser) {
  if (tokens.Accept("INDEX")) return ParseCreateIndex(tokens, parser);
  const bool or_replace = tokens.Accept("OR REPLACE");
  if (tokens.Sees("GENERAL") || tokens.Sees("EXPLICIT") || tokens.Sees("HINT"))
    return ParseCreateHint(tokens, parser, or_replace);
  const bool model = tokens.Accept("MODEL");
  if (!model && !tokens.Accept("TABLE")) {
    tokens.Fail(OutsideSubset("any CREATE but of a TABLE, a MODEL, a HINT or a new INDEX"),
                tokens.Peek().position);
  }
  const bool if_not_exists = tokens.Accept("IF NOT EXISTS");
  const Name name = tokens.ExpectName("a name");
  if (model) {
    tokens.Expect("FROM");
    statement::CreateModel create{
        name, ParseText(tokens, parser, "'hf://owner/name', a folder or a file").text, or_replace,
        if_not_exists};
    if (!tokens.Accept("WITH")) return create;
    tokens.Expect("(");
    do {
      create.options.push_back(parser.ParseArgument());
    } while (tokens.Accept(","));
    tokens.Expect(")");
    return create;
  }
  if (!or_replace && !if_not_exists && tokens.Accept("CLONE"))
    return statement::Clone{name, MakeQuery({.from = {parser.ParseSource()}})};
  if (tokens.Accept("AS"))
    return statement::CreateTable{name, {}, parser.ParseQuery(), or_replace, if_not_exists};
  std::vector<Field> columns;
  tokens.Expect("(");
  do {
    columns.push_back(
        {tokens.ExpectName("the name of a column").text, ParseColumnType(tokens, parser)});
  } while (tokens.Accept(",") && !tokens.Sees(")"));
  tokens.Expect(")");
  return statement::CreateTable{name, columns, std::nullopt, or_replace, if_not_exists};
}

Statement ParseInsert(TokenStream& tokens, QueryParser& parser) {
  tokens.Expect("INTO");
  const Name table = tokens.ExpectName("the name of a table");
  const bool names_columns = tokens.Sees("(") && !parser.SeesQuery(1);
  return statement::Insert{table, names_columns ? parser.ParseColumnNames() : std::vector<Name>(),
                           parser.ParseQuery()};
}

Query ParseRowsOf(SourceNode table, TokenStream& tokens, QueryParser& parser) {
  QueryNode rows{.from = {std::move(table)}};
  if (tokens.Accept("WHERE")) rows.where = parser.ParseExpr();
  return MakeQuery(std::move(rows));
}

Statement ParseUpdate(TokenStream& tokens, QueryParser& parser) {
  SourceNode table = parser.ParseSource();
  tokens.Expect("SET");
  std::vector<std::pair<Name, Expr>> values;
  do {
    const Name column = tokens.ExpectName("the name of a column");
    tokens.Expect("=");
    values.emplace_back(column, parser.ParseExpr());
  } while (tokens.Accept(","));
  if (tokens.Sees("FROM"))
    tokens.Fail(OutsideSubset("UPDATE with FROM, unlike with a subquery,"), tokens.Peek().position);
  return statement::Update{ParseRowsOf(std::move(table), tokens, parser), std::move(values)};
}

Query ParseRowsWithSettings(TokenStream& tokens, QueryParser& parser) {
  QueryNode rows = NodeOf(ParseRowsOf(parser.ParseSource(), tokens, parser));
  rows.settings = parser.ParseSettings();
  return MakeQuery(std::move(rows));
}

Statement ParseMaterialize(TokenStream& tokens, QueryParser& parser) {
  std::vector<Expr> columns;
  do {
    columns.push_back(parser.ParseExpr());
  } while (tokens.Accept(","));
  tokens.Expect("ON");
  return statement::Materialize{ParseRowsWithSettings(tokens, parser), std::move(columns)};
}

Statement ParseCorrect(TokenStream& tokens, QueryParser& parser) {
  SourceNode table = parser.ParseSource();
  tokens.Expect("SET");
  const Name column = tokens.ExpectName("the name of a column");
  tokens.Expect("=");
  const Expr value = parser.ParseExpr();
  const std::optional<Expr> of =
      tokens.Accept("FOR") ? std::optional(parser.ParseExpr()) : std::nullopt;
  return statement::Correct{ParseRowsOf(std::move(table), tokens, parser), column, value, of};
}

Statement ParseDropCache(TokenStream& tokens, QueryParser& parser) {
  statement::DropCache drop;
  if (!tokens.Accept("FOR")) return drop;
  drop.function = tokens.ExpectName("the name of a function");
  if (tokens.Accept("VERSION")) drop.version = ParseText(tokens, parser, "a version").text;
  return drop;
}

Statement ParseDrop(TokenStream& tokens) {
  const auto rest = [&]<typename Drop>(Drop drop) {
    const bool if_exists = tokens.Accept("IF EXISTS");
    drop = {tokens.ExpectName("a name"), if_exists};
    return drop;
  };
  if (tokens.Accept("MODEL")) return rest(statement::DropModel());
  if (tokens.Accept("FUNCTION")) return rest(statement::DropFunction());
  if (tokens.Accept("HINT")) return rest(statement::DropHint());
  if (tokens.Accept("INDEX")) return rest(statement::DropIndex());
  if (!tokens.Accept("TABLE"))
    tokens.FailExpecting("TABLE, MODEL, FUNCTION, HINT, INDEX, CORRECTION, FACE or CACHE");
  return rest(statement::DropTable());
}

Statement ParseSetAccuracy(TokenStream& tokens, QueryParser& parser) {
  statement::SetAccuracy set{tokens.ExpectName("the name of a model")};
  tokens.Expect("FOR");
  set.function = tokens.ExpectName("the name of a function");
  tokens.Expect("=");
  if (!tokens.Accept("NULL")) set.accuracy = parser.ParseQuantity("an accuracy");
  return set;
}

Statement ParseSet(TokenStream& tokens, QueryParser& parser) {
  if (tokens.Accept("TimeZone") || tokens.Accept("TIME ZONE")) {
    if (!tokens.Accept("=")) tokens.Accept("TO");
    return statement::SetTimeZone{ParseText(tokens, parser, "the name of a time zone")};
  }
  if (tokens.Accept("hourly_price")) {
    if (!tokens.Accept("=")) tokens.Accept("TO");
    return statement::SetHourlyPrice{parser.ParseQuantity("a price in dollars")};
  }
  if (tokens.Accept("ACCURACY OF")) return ParseSetAccuracy(tokens, parser);
  if (!tokens.Accept("MODEL FOR"))
    tokens.FailExpecting("TimeZone, hourly_price, MODEL FOR or ACCURACY OF");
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

std::int64_t ParseSampleSize(QueryParser& parser) {
  return parser.ParseCount("SAMPLE").value_or(std::numeric_limits<std::int64_t>::max());
}

Statement ParseExplain(TokenStream& tokens, QueryParser& parser) {
  if (tokens.Accept("SAMPLE")) {
    const std::int64_t frames = ParseSampleSize(parser);
    return statement::ExplainSample{parser.ParseQuery(), frames};
  }
  const bool analyze = tokens.Accept("ANALYZE") || tokens.Accept("ANALYSE");
  return statement::Explain{parser.ParseQuery(), analyze};
}

Statement ParseExplore(TokenStream& tokens, QueryParser& parser) {
  std::optional<std::int64_t> frames;
  if (tokens.Accept("SAMPLE")) frames = ParseSampleSize(parser);
  return statement::Explore{parser.ParseQuery(), frames};
}

Statement ParseAudit(TokenStream& tokens, QueryParser& parser) {
  tokens.Expect("SAMPLE");
  const std::int64_t frames = ParseSampleSize(parser);
  return statement::Audit{parser.ParseQuery(), frames};
}

Statement ParseCheckHint(TokenStream& tokens, QueryParser& parser) {
  statement::CheckHint check{tokens.ExpectName("the name of a hint")};
  if (tokens.Accept("SAMPLE")) check.sample = ParseSampleSize(parser);
  return check;
}

Statement ParseAny(TokenStream& tokens, QueryParser& parser) {
  if (parser.SeesQuery() || tokens.Sees("(")) return statement::Select{parser.ParseQuery()};
  if (tokens.Accept("EXPLAIN")) return ParseExplain(tokens, parser);
  if (tokens.Accept("EXPLORE")) return ParseExplore(tokens, parser);
  if (tokens.Accept("CHECK HINT")) return ParseCheckHint(tokens, parser);
  if (tokens.Accept("SUGGEST HINTS")) {
    tokens.Expect("FOR");
    return statement::SuggestHints{tokens.ExpectName("the name of a table")};
  }
  if (tokens.Accept("ALTER TABLE")) return ParseAlterTable(tokens, parser);
  if (tokens.Accept("CREATE")) return ParseCreate(tokens, parser);
  if (tokens.Accept("MATERIALIZE") || tokens.Accept("MATERIALISE"))
    return ParseMaterialize(tokens, parser);
  if (tokens.Accept("PREFETCH")) return statement::Prefetch{ParseRowsWithSettings(tokens, parser)};
  if (tokens.Accept("DROP CACHE")) return ParseDropCache(tokens, parser);
  if (tokens.Accept("DROP CORRECTION"))
    return statement::DropCorrection{parser.ParseCount("DROP CORRECTION").value_or(0)};
  if (tokens.Accept("DROP FACE"))
    return statement::DropFace{ParseText(tokens, parser, "a name").text};
  if (tokens.Accept("DROP")) return ParseDrop(tokens);
  if (tokens.Accept("UNDROP")) {
    tokens.Expect("TABLE");
    return statement::UndropTable{tokens.ExpectName("the name of a table")};
  }
  if (tokens.Accept("BACKUP")) {
    tokens.Expect("TO");
    return statement::Backup{ParseText(tokens, parser, "a path").text};
  }
  if (tokens.Accept("ACCEPT")) {
    tokens.Expect("MODEL");
    return statement::AcceptModel{tokens.ExpectName("the name of a model")};
  }
  if (tokens.Accept("CORRECT")) return ParseCorrect(tokens, parser);
  if (tokens.Accept("AUDIT")) return ParseAudit(tokens, parser);
  if (tokens.Accept("PURGE")) {
    tokens.Expect("FROM");
    return statement::Purge{ParseRowsOf(parser.ParseSource(), tokens, parser)};
  }
  if (tokens.Accept("SET")) return ParseSet(tokens, parser);
  if (tokens.Accept("INSERT")) return ParseInsert(tokens, parser);
  if (tokens.Accept("UPDATE")) return ParseUpdate(tokens, parser);
  if (tokens.Accept("DELETE")) {
    tokens.Expect("FROM");
    return statement::Delete{ParseRowsOf(parser.ParseSource(), tokens, parser)};
  }
  if (tokens.Accept("DESCRIBE")) return ParseDescribe(tokens);
  if (tokens.Accept("SHOW MODELS")) return statement::ShowModels{};
  if (tokens.Accept("SHOW DEFAULT MODELS")) return statement::ShowDefaultModels{};
  if (tokens.Accept("SHOW FUNCTIONS")) return statement::ShowFunctions{};
  if (tokens.Accept("SHOW TABLES")) return statement::ShowTables{};
  if (tokens.Accept("SHOW HINTS")) return statement::ShowHints{};
  if (tokens.Accept("SHOW ACCURACY")) return statement::ShowAccuracy{};
  if (tokens.Accept("SHOW CORRECTIONS")) return statement::ShowCorrections{};
  if (tokens.Accept("SHOW VERSIONS")) return statement::ShowVersions{};
  if (tokens.Accept("SHOW RETENTION")) return statement::ShowRetention{};
  if (tokens.Accept("SHOW CACHE")) return statement::ShowCache{};
  if (tokens.Accept("SHOW INDEXES")) return statement::ShowIndexes{};
  tokens.FailExpecting(tokens.Accept("SHOW") ? "TABLES, MODELS, DEFAULT MODELS, FUNCTIONS, HINTS, "
                                               "ACCURACY, INDEXES, CORRECTIONS, VERSIONS, "
                                               "RETENTION or CACHE"
                                             : "a statement");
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
