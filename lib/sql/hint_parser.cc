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

double QueryParser::ParseSeconds(std::string_view units) {
  const double number = ParseQuantity("a duration");
  if (tokens_.Accept("DAYS") || tokens_.Accept("DAY")) return 86'400 * number;
  if (tokens_.Accept("HOURS") || tokens_.Accept("HOUR")) return 3600 * number;
  if (tokens_.Accept("MINUTES") || tokens_.Accept("MINUTE")) return 60 * number;
  if (!tokens_.Accept("SECOND") && !tokens_.Accept("SECONDS")) tokens_.FailExpecting(units);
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
    tokens_.ForEachItem(
        [&] { settings.hints.push_back(tokens_.ExpectName("the name of a hint").text); });
  }
  if (tokens_.Accept("WITH")) tokens_.ForEachItem([&] { ParseAccuracyItem(settings.accuracy); });
  return settings;
}

double QueryParser::ParseShare(std::string_view what) {
  const double number = ParseQuantity(what);
  return tokens_.Accept("%") ? number / 100 : number;
}

void QueryParser::ParseAccuracyItem(Accuracy& accuracy) {
  if (tokens_.Accept("ERROR")) {
    do {
      const double error = ParseQuantity("an error");
      if (tokens_.Accept("%")) {
        accuracy.relative_error = error / 100;
      } else {
        accuracy.error = error;
      }
    } while (tokens_.Accept("OR"));
  } else if (tokens_.Accept("CONFIDENCE")) {
    accuracy.confidence = ParseShare("a confidence");
    accuracy.per_group = tokens_.Accept("PER GROUP");
  } else if (tokens_.Accept("RECALL")) {
    accuracy.recall = ParseShare("a recall");
  } else if (tokens_.Accept("PRECISION")) {
    accuracy.precision = ParseShare("a precision");
  } else if (tokens_.Accept("BUDGET")) {
    ParseBudget(accuracy);
  } else if (tokens_.Accept("SEED")) {
    accuracy.seed = ParseCount("SEED");
  } else if (tokens_.Accept("MODEL ACCURACY")) {
    accuracy.model_accuracy = ParseShare("an accuracy");
  } else {
    tokens_.FailExpecting("ERROR, RECALL, PRECISION, CONFIDENCE, BUDGET, SEED or MODEL ACCURACY");
  }
}

void QueryParser::ParseBudget(Accuracy& accuracy) {
  if (tokens_.Sees("CALLS", 1) || tokens_.Sees("CALL", 1)) {
    accuracy.budget_calls = ParseCount("a budget of calls");
    tokens_.Take();
  } else if (tokens_.Sees("DOLLARS", 1) || tokens_.Sees("DOLLAR", 1)) {
    accuracy.budget_dollars = ParseQuantity("a budget");
    tokens_.Take();
  } else {
    accuracy.budget_seconds = ParseSeconds("CALLS, SECONDS or DOLLARS");
  }
}

}  // namespace viva
