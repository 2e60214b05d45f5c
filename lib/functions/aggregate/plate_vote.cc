#include "core/status.h"
#include "functions/aggregate/accumulators.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "vision/plates/ballot.h"

namespace viva {
namespace {

struct PlateVoteState {
  void Add(std::span<const Column> args, std::size_t row) { Count(args[0].Get(row)); }

  void Count(const Value& reading) {
    if (reading.Is<Detection>()) ballot.Add(reading.As<Detection>());
    if (reading.Is<std::string>()) ballot.Add({.label = reading.As<std::string>()});
    if (!reading.Is<Value::List>()) return;
    for (const Value& element : reading.As<Value::List>()) Count(element);
  }

  absl::StatusOr<Value> Finish() const {
    const std::optional<std::string> winner = ballot.Winner();
    return winner ? Value(*winner) : Value();
  }

  PlateBallot ballot;
};

absl::StatusOr<BoundExpr> MakePlateVote(const CallSite& site) {
  const Type& given = site.args[0]->type;
  const Type reading = given.is_list() ? given.element() : given;
  if (reading.kind() != Type::Kind::kDetection && reading != Type::Text() && reading != Type())
    return WrongTypes(site);
  return AggregateOf(Type::Text(), site.args, PlateVoteState());
}

}  // namespace

void AddPlateVote(Registry& registry) { registry["plate_vote"] = Aggregate(1, 1, MakePlateVote); }

}  // namespace viva
