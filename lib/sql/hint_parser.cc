// The part of QueryParser that reads hints, and the clauses that use them.

#include "core/values.h"
#include "sql/query_parser.h"

namespace viva {

double QueryParser::ParseQuantity(std::string_view what) {
  const int position = tokens_.Peek().position;
  const ExprNode given = NodeOf(ParseExpr(Precedence::kSign));
  if (given.kind == ExprNode::Kind::kLiteral &&
      (given.value.Is<double>() || given.value.Is<std::int64_t>())) {
    return Conform(given.value, Type::Double())->As<double>();
  }
  tokens_.Fail(QueryError("expected ", what, ", as a constant number"), position);
  return 0;
}

double QueryParser::ParseSeconds() {
  const double number = ParseQuantity("a duration");
  if (tokens_.Accept("MINUTES") || tokens_.Accept("MINUTE")) return 60 * number;
  if (!tokens_.Accept("SECOND")) tokens_.Expect("SECONDS");
  return number;
}

Hint QueryParser::ParseHint() {
  const Expr first = ParseExpr();
  if (tokens_.Accept("STABLE")) {
    tokens_.Expect("FOR");
    return Hint::Stable(first, ParseSeconds());
  }
  auto* make = &Hint::Superset;
  if (tokens_.Accept("EQUALS")) {
    make = &Hint::Equals;
  } else if (tokens_.Accept("EXCLUDES")) {
    make = &Hint::Excludes;
  } else if (tokens_.Accept("PROXY")) {
    make = &Hint::Proxy;
  } else if (!tokens_.Accept("SUPERSET")) {
    tokens_.FailExpecting("SUPERSET, EQUALS, EXCLUDES, PROXY or STABLE FOR");
  }
  const Hint hint = make(first, ParseExpr());
  return tokens_.Accept("WITHIN") ? hint.Within(ParseSeconds()) : hint;
}

Settings QueryParser::ParseSettings() {
  Settings settings;
  while (tokens_.Accept("USING")) {
    if (tokens_.Accept("NO HINTS")) {
      settings.no_hints = true;
      continue;
    }
    if (!tokens_.Accept("HINT") && !tokens_.Accept("HINTS"))
      tokens_.FailExpecting("HINT or NO HINTS");
    do {
      settings.hints.push_back(tokens_.ExpectName("the name of a hint").text);
    } while (tokens_.Accept(","));
  }
  if (tokens_.Accept("WITH")) {
    tokens_.Expect("MODEL ACCURACY");
    settings.accuracy.model_accuracy = ParseQuantity("an accuracy");
  }
  return settings;
}

}  // namespace viva
