// The part of QueryParser that reads FROM.

#include <algorithm>
#include <array>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "sql/query_parser.h"

namespace viva {
namespace {

using SourceKind = SourceNode::Kind;

constexpr auto kJoins = std::to_array<std::pair<std::string_view, JoinKind>>({
    {"JOIN", JoinKind::kInner},
    {"INNER JOIN", JoinKind::kInner},
    {"LEFT JOIN", JoinKind::kLeft},
    {"LEFT OUTER JOIN", JoinKind::kLeft},
    {"SEMI JOIN", JoinKind::kSemi},
    {"ANTI JOIN", JoinKind::kAnti},
    {"ASOF JOIN", JoinKind::kAsOf},
    {"ASOF INNER JOIN", JoinKind::kAsOf},
    {"ASOF LEFT JOIN", JoinKind::kAsOfLeft},
    {"ASOF LEFT OUTER JOIN", JoinKind::kAsOfLeft},
});

std::vector<std::string> TextsOf(const std::vector<Name>& names) {
  std::vector<std::string> texts;
  for (const Name& name : names) texts.push_back(name.text);
  return texts;
}

}  // namespace

std::vector<SourceNode> QueryParser::ParseFrom() {
  std::vector<SourceNode> sources = {ParseSource()};
  while (true) {
    if (tokens_.Accept(",") || tokens_.Accept("CROSS JOIN")) {
      sources.push_back(ParseSource());
      continue;
    }
    const auto* join =
        std::ranges::find_if(kJoins, [&](const auto& each) { return tokens_.Accept(each.first); });
    if (join == kJoins.end()) return sources;
    SourceNode& source = sources.emplace_back(ParseSource());
    source.join = join->second;
    if (tokens_.Accept("USING")) {
      source.using_columns = TextsOf(ParseColumnNames());
    } else {
      if (!tokens_.Accept("ON")) tokens_.FailExpecting("ON or USING");
      source.on = ParseExpr();
    }
  }
}

SourceNode QueryParser::ParseSource() {
  const int position = tokens_.Peek().position;
  const auto common =
      std::ranges::find_if(std::views::reverse(common_tables_), [&](const SourceNode& table) {
        return absl::EqualsIgnoreCase(table.alias, tokens_.Peek().text);
      });
  SourceNode source{.position = position};
  if (tokens_.Sees("(")) {
    source.kind = SourceKind::kSubqueries;
    source.subqueries = {SharedNodeOf(ParseNestedQuery())};
  } else if (tokens_.Accept("unnest (")) {
    source.kind = SourceKind::kUnnest;
    source.rows = {{ParseExpr()}};
    tokens_.Expect(")");
  } else if (tokens_.Accept("videos (")) {
    source.kind = SourceKind::kVideos;
    source.position = tokens_.Peek().position;
    source.table = ParseNameOrString("the name of a table");
    tokens_.Expect(")");
  } else if (tokens_.SeesName() && tokens_.Sees("(", 1)) {
    source = ParseTableFunction();
  } else if (common != common_tables_.rend() && tokens_.SeesName()) {
    source = *common;
    source.position = tokens_.Take().position;
  } else {
    source.table = tokens_.ExpectName("the name of a table").text;
  }
  ParseSourceModifiers(source);
  // SET is not reserved, but follows the table in an UPDATE.
  if (std::string alias = tokens_.Sees("SET") ? "" : ParseAlias(); !alias.empty()) {
    source.alias = std::move(alias);
    if (tokens_.Sees("(")) source.column_names = TextsOf(ParseColumnNames());
  }
  ParseSourceModifiers(source);
  return source;
}

void QueryParser::ParseSourceModifiers(SourceNode& source) {
  if (!source.at && tokens_.Accept("AT (")) {
    const bool is_version = tokens_.Accept("VERSION");
    if (!is_version && !tokens_.Accept("TIMESTAMP")) tokens_.FailExpecting("VERSION or TIMESTAMP");
    tokens_.Expect("=>");
    source.at = {is_version ? Moment::Kind::kVersion : Moment::Kind::kTimestamp, ParseExpr()};
    tokens_.Expect(")");
  }
  if (!source.window && tokens_.Accept("[")) source.window = ParseStreamWindow();
  // SAMPLE is not reserved, and so may be an alias.
  if (!source.sample && (tokens_.Sees("PERCENT", 2) || tokens_.Sees("%", 2)) &&
      tokens_.Accept("SAMPLE")) {
    source.sample = ParseQuantity("a percentage");
    tokens_.Take();
  }
}

StreamWindow QueryParser::ParseStreamWindow() {
  StreamWindow window;
  if (tokens_.Accept("RANGE")) {
    window.seconds = ParseSeconds();
    if (tokens_.Accept("SLIDE")) window.slide = ParseSeconds();
  } else {
    if (tokens_.Accept("PARTITION BY"))
      tokens_.ForEachItem(
          [&] { window.partition_by.push_back(tokens_.ExpectName("the name of a column").text); });
    if (!tokens_.Accept("ROWS"))
      tokens_.FailExpecting(window.partition_by.empty() ? "RANGE, ROWS or PARTITION BY" : "ROWS");
    window.rows = ParseCount("ROWS");
  }
  tokens_.Expect("]");
  return window;
}

SourceNode QueryParser::ParseTableFunction() {
  const Token& function = tokens_.Take();
  SourceNode call{.kind = SourceKind::kTableFunction,
                  .table = absl::AsciiStrToLower(function.text),
                  .rows = {{}},
                  .position = function.position};
  tokens_.Expect("(");
  if (tokens_.Sees("(")) {
    call.subqueries = {SharedNodeOf(ParseNestedQuery())};
  } else {
    SourceNode table{.position = tokens_.Peek().position};
    table.table = ParseNameOrString("the name of a table");
    ParseSourceModifiers(table);
    call.subqueries = {SharedNodeOf(internal::MakeQuery({.from = {std::move(table)}}))};
  }
  while (tokens_.Accept(",")) call.rows[0].push_back(ParseArgument());
  tokens_.Expect(")");
  return call;
}

std::string QueryParser::ParseNameOrString(std::string_view what) {
  return tokens_.Peek().kind == Token::Kind::kString ? tokens_.Take().text
                                                     : tokens_.ExpectName(what).text;
}

SourceNode QueryParser::ParseValues() {
  SourceNode values{.kind = SourceKind::kValues, .position = tokens_.Take().position};
  do {
    tokens_.Expect("(");
    values.rows.push_back(ParseListUntil(")"));
  } while (tokens_.Accept(",") && tokens_.Sees("("));
  return values;
}

std::vector<Name> QueryParser::ParseColumnNames() {
  std::vector<Name> names;
  tokens_.Expect("(");
  tokens_.ForEachItem([&] { names.push_back(tokens_.ExpectName("the name of a column")); });
  tokens_.Expect(")");
  return names;
}

}  // namespace viva
