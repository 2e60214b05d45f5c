#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sql/token_stream.h"

namespace viva {

// How tightly an operator binds, as in PostgreSQL.
enum class Precedence : std::uint8_t {
  kLowest,
  kOr,
  kAnd,
  kNot,
  kIs,
  kComparison,
  kMatch,  // BETWEEN, IN and LIKE
  kConcat,
  kSum,
  kProduct,
  kSign,
};

// The grammar of SELECT and of expressions, which nest in each other. Parameters become literals.
class QueryParser {
 public:
  QueryParser(TokenStream& tokens, std::span<const Value> parameters)
      : tokens_(tokens), parameters_(parameters) {}

  bool SeesQuery(std::size_t ahead = 0) const;
  Query ParseQuery();
  // One item of FROM, with its alias.
  SourceNode ParseSource();
  // The name of a type, which may be one that does not exist.
  Name ParseTypeName();
  // `(name, ...)`
  std::vector<Name> ParseColumnNames();
  // What follows AS in CREATE HINT.
  Hint ParseHint();
  // USING HINT and WITH.
  Settings ParseSettings();

  // A constant number, which may be a parameter.
  double ParseQuantity(std::string_view what);
  // A quantity with a unit of time, in seconds. `units` is what an error asks for.
  double ParseSeconds(std::string_view units = "SECONDS");
  // A constant that is whole and not negative. None for ALL or NULL.
  std::optional<std::int64_t> ParseCount(std::string_view clause);

  // Parses the operators that bind more tightly than `floor`.
  Expr ParseExpr(Precedence floor = Precedence::kLowest);

  // An expression, which may follow `name =>`.
  Expr ParseArgument();

  std::size_t parameters_used() const { return parameters_used_; }

 private:
  // query_parser.cc
  // `(query)`
  Query ParseNestedQuery();
  void ParseCommonTables();
  QueryNode ParseUnionOperand();
  QueryNode ParseSelect();
  Expr ParseOver(const Expr& call);
  std::optional<double> ParseFrameBound(bool is_start);
  Expr ParseSelectItem();
  Expr ParseOrderItem();
  std::string ParseAlias();
  // Counts a level of nesting, and fails if that is one too many.
  bool Descend();

  // hint_parser.cc
  void ParseAccuracyItem(Accuracy& accuracy);
  void ParseBudget(Accuracy& accuracy);
  // A number, or a percentage as a share.
  double ParseShare(std::string_view what);

  // from_parser.cc
  std::vector<SourceNode> ParseFrom();
  // AT, a window and SAMPLE.
  void ParseSourceModifiers(SourceNode& source);
  StreamWindow ParseStreamWindow();
  SourceNode ParseTableFunction();
  std::string ParseNameOrString(std::string_view what);
  SourceNode ParseValues();

  // expr_parser.cc
  Expr ParsePrefix();
  Expr ParsePrimary();
  Expr ParseNumber(bool negative);
  Expr ParseParameter();
  Expr ParseCall(std::string_view prefix = "");
  Expr ParseCase();
  Expr ParseInterval();
  Expr ParseTypedConstant(const Type& type);
  Expr ParseCast(const Expr& operand, std::string_view name, int position);
  Expr ParseStruct();
  Expr ParseSubscript(const Expr& list);
  Expr ParseChain(const std::string& word, Precedence precedence, const Expr& first);
  Expr ParseIs(const Expr& operand);
  Expr ParseMatch(const Expr& operand);
  std::optional<Expr> ParseInfix(const Expr& left, Precedence floor);
  std::vector<Expr> ParseListUntil(std::string_view close);

  TokenStream& tokens_;
  std::span<const Value> parameters_;
  std::size_t parameters_used_ = 0;
  // The queries that WITH has named, innermost last. Each use is replaced by its query.
  std::vector<SourceNode> common_tables_;
  int depth_ = 0;
};

}  // namespace viva
