#include <cmath>

#include "core/times.h"
#include "optimizer/accuracy.h"
#include "sql/location.h"
#include "statements/statements.h"

namespace viva {

absl::Status SetTimeZone(Session& session, const Name& name) {
  const absl::StatusOr<absl::TimeZone> zone = FindTimeZone(name.text);
  if (zone.ok()) session.settings().zone = *zone;
  return At(zone.status(), name.position);
}

absl::Status SetHourlyPrice(Session& session, double dollars) {
  if (!std::isfinite(dollars) || dollars < 0)
    return QueryError("a price is 0 dollars or more, not ", dollars);
  session.settings().hourly_price = dollars;
  return absl::OkStatus();
}

absl::Status SetAccuracy(Session& session, const Name& model_name, const Name& function_name,
                         std::optional<double> accuracy) {
  return DeclareAccuracy(session.store().catalog, model_name, function_name, accuracy);
}

static absl::StatusOr<Result> ShowAccuracy(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  std::vector<std::vector<Value>> rows;
  for (const AccuracyEntry& entry : AccuraciesIn(*catalog))
    rows.push_back(
        {entry.function, entry.model, entry.accuracy, entry.id == 0 ? "published" : "declared"});
  const Type text = Type::Text();
  return MakeResult(
      {{"function", text}, {"model", text}, {"accuracy", Type::Double()}, {"origin", text}}, rows);
}

const bool kSetTimeZone =
    RegisterStatement({"SET TimeZone", "SET TIME ZONE"}, [](const StatementParser& in) {
      if (!in.tokens.Accept("=")) in.tokens.Accept("TO");
      return Defer(SetTimeZone, in.ParseText("the name of a time zone"));
    });
const bool kSetHourlyPrice = RegisterStatement({"SET hourly_price"}, [](const StatementParser& in) {
  if (!in.tokens.Accept("=")) in.tokens.Accept("TO");
  return Defer(SetHourlyPrice, in.query.ParseQuantity("a price in dollars"));
});
const bool kSetAccuracy = RegisterStatement({"SET ACCURACY OF"}, [](const StatementParser& in) {
  const Name model = in.tokens.ExpectName("the name of a model");
  in.tokens.Expect("FOR");
  const Name function = in.tokens.ExpectName("the name of a function");
  in.tokens.Expect("=");
  return Defer(SetAccuracy, model, function,
               in.tokens.Accept("NULL") ? std::nullopt
                                        : std::optional(in.query.ParseQuantity("an accuracy")));
});
const bool kShowAccuracy = RegisterStatement("SHOW ACCURACY", ShowAccuracy);

}  // namespace viva
