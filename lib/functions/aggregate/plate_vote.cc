#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/status.h"
#include "functions/aggregate/accumulators.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/models/plates.h"
#include "vision/plates/ballot.h"
#include "vision/plates/spelling.h"

namespace viva {
namespace {

struct PlateVoteState {
  void Add(std::span<const Column> args, std::size_t row) { Count(args[0].Get(row)); }

  void Count(const Value& reading) {
    if (reading.Is<Detection>()) Cast(reading.As<Detection>());
    if (reading.Is<std::string>()) Cast({.label = reading.As<std::string>()});
    if (!reading.Is<Value::List>()) return;
    for (const Value& element : reading.As<Value::List>()) Count(element);
  }

  // A text with small letters and no digit, such as "car", is taken for a word.
  void Cast(Detection reading) {
    const std::string& text = reading.label;
    if (!are_spelt && (std::ranges::any_of(text, absl::ascii_isdigit) ||
                       std::ranges::none_of(text, absl::ascii_islower)))
      reading.label = PlateSpelling(text);
    ballot.Add(reading);
  }

  absl::StatusOr<Value> Finish() const {
    const std::optional<std::string> winner = ballot.Winner();
    return winner ? Value(*winner) : Value();
  }

  bool are_spelt = false;  // They come from `plates`, so any other label is a vehicle's.
  PlateBallot ballot;
};

absl::StatusOr<BoundExpr> MakePlateVote(const CallSite& site) {
  const Type& given = site.args[0]->type;
  const Type reading = given.is_list() ? given.element() : given;
  if (reading.kind() != Type::Kind::kDetection && reading != Type::Text() && reading != Type())
    return WrongTypes(site);
  return AggregateOf(Type::Text(), site.args, PlateVoteState{HasPlateLabels(*site.args[0])});
}

}  // namespace

void AddPlateVote(Registry& registry) { registry["plate_vote"] = Aggregate(1, 1, MakePlateVote); }

}  // namespace viva
