#include "functions/models/plates.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "core/shapes.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/models/tasks/text_recognition.h"
#include "functions/scalar/min_score.h"
#include "vision/plates/plate_reader.h"
#include "vision/plates/spelling.h"
#include "vision/plates/wording.h"

namespace viva {
namespace {

constexpr std::string_view kPlates = "plates";
constexpr std::string_view kPlateRules = "plate_rules";

std::vector<Detection> DetectionsOfList(const Value& list) {
  std::vector<Detection> detections;
  if (list.is_null()) return detections;
  for (const Value& element : list.As<Value::List>()) {
    if (!element.is_null()) detections.push_back(element.As<Detection>());
  }
  return detections;
}

// (image, regions, lines, plate_rules) -> DETECTIONS
absl::StatusOr<LoadedModel> LoadPlateReader(const ModelPackage& package, const Gpus& /*gpus*/) {
  ASSIGN_OR_RETURN(const TextReader reader, TextReaderOf(package));
  return RowByRow([reader](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const std::vector<Detection> plates,
                     ReadPlates(reader, *input.frames[row], RegionsIn(input.arguments[1].Get(row)),
                                DetectionsOfList(input.arguments[2].Get(row))));
    return Value(plates);
  });
}

absl::StatusOr<Value> AnyLineMayBePlate(std::span<const Value> lines) {
  if (lines[0].is_null()) return Value();
  return std::ranges::any_of(DetectionsOfList(lines[0]), MayHoldPlate, &Detection::label);
}

// A label such as SUV would vote as a plate.
std::string UnlikeAPlate(const std::string& label) {
  if (!IsPlateSpelling(label)) return label;
  const std::string lower = absl::AsciiStrToLower(label);
  return lower == label ? "vehicle" : lower;
}

// The vehicles of args[0], each with the label and the score of the best plate of args[1] that lies
// on it. A plate in several boxes belongs to the one in which it lies nearest to where plates are
// mounted.
absl::StatusOr<Value> LabelledWithPlates(std::span<const Value> args) {
  constexpr double kLeastShareInside = 0.8;
  constexpr Point kUsualPlace{0.5, 0.7};
  if (args[0].is_null() || args[1].is_null()) return Value();
  std::vector<Detection> vehicles = DetectionsOfList(args[0]);
  for (Detection& vehicle : vehicles) vehicle.label = UnlikeAPlate(vehicle.label);
  std::vector<double> nearest(vehicles.size(), INFINITY);
  for (const Detection& plate : DetectionsOfList(args[1])) {
    const Point middle = PointOf(plate.box, {0.5, 0.5});
    const auto distance = [&](const Detection& vehicle) -> double {
      const Box& box = vehicle.box;
      if (!(Area(Intersection(box, plate.box)) > kLeastShareInside * Area(plate.box)))
        return INFINITY;
      return std::hypot((middle.x - box.x1) / (box.x2 - box.x1) - kUsualPlace.x,
                        (middle.y - box.y1) / (box.y2 - box.y1) - kUsualPlace.y);
    };
    const auto owner = std::ranges::min_element(vehicles, {}, distance);
    if (owner == vehicles.end() || distance(*owner) >= nearest[owner - vehicles.begin()]) continue;
    nearest[owner - vehicles.begin()] = distance(*owner);
    owner->label = plate.label;
    owner->score = plate.score;
  }
  return Value(vehicles);
}

// `plates(image [, vehicles] [, min_score => x])`: the two calls of `ocr`, and a third that looks
// closely at the lines that may be plates.
absl::StatusOr<ExprPtr> BindPlates(CallSite site, const ModelContext& context) {
  ASSIGN_OR_RETURN(const ModelEntry finder, context.model_for(kTextDetection));
  ASSIGN_OR_RETURN(const ModelEntry reader, context.model_for(kOcr));
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", reader, site));
  const std::vector<Field> parameters = {{"image", Type::Image()},
                                         {"vehicles", Type::Detections()}};
  ASSIGN_OR_RETURN(const ExprList given, MatchArguments(site, parameters, {"min_score"}));
  const ExprPtr& vehicles = given[1];
  if (vehicles && !IsDetections(vehicles->type))
    return QueryError("argument vehicles of plates: it takes DETECTIONS, not ",
                      vehicles->type.ToString());
  ASSIGN_OR_RETURN(const ExprList image,
                   ModelArguments({site.name, {given[0]}}, {parameters[0]}, {}));

  ASSIGN_OR_RETURN(const ExprPtr regions, context.Call(finder, image));
  ASSIGN_OR_RETURN(const ExprPtr lines, context.Call(reader, {image[0], regions}));
  ASSIGN_OR_RETURN(const auto function, ModelFunctionFor(reader, context.library, kPlateRules));
  const ExprPtr rules = ConstantExpr(Type::BigInt(), kPlateRulesVersion);
  ASSIGN_OR_RETURN(const ExprPtr read,
                   BindCall(function, {std::string(kPlates), {image[0], regions, lines, rules}}));
  // Most frames have no such line, and need not be decoded again if `ocr` has read them.
  const ExprPtr worth_a_look = ScalarExpr("may_hold_plate", Type::Boolean(), {lines},
                                          ByValue(Type::Boolean(), AnyLineMayBePlate));
  ASSIGN_OR_RETURN(const ExprPtr has_none, Apply("NOT", {worth_a_look}));
  ASSIGN_OR_RETURN(
      ExprPtr found,
      Apply("CASE", {has_none, ConstantExpr(Type::Detections(), Value::List()), read}));
  found = MinScoreExpr(found, least.value_or(reader.score_floor));
  if (vehicles) {
    found = ScalarExpr("with_plates", vehicles->type, {vehicles, found},
                       ByValue(vehicles->type, LabelledWithPlates));
    // A doubtful reading must not keep its vehicle from starting a track.
    FunctionTraits traits = found->traits;
    traits.confident_score = reader.score_floor;
    found = WithTraits(found, traits);
  }
  return WithLabels(found, std::make_shared<const LabelSet>(LabelSet{.are_plates = true}));
}

}  // namespace

ModelFunctionSpec PlateReaderSpec() {
  return {{{"image", Type::Image()},
           {"regions", Type::Vector()},
           {"lines", Type::Detections()},
           {std::string(kPlateRules), Type::BigInt()}},
          Type::Detections(),
          LoadPlateReader};
}

bool HasPlateLabels(const BoundExpr& expr) {
  const LabelSetPtr labels = LabelsOf(expr);
  return labels && labels->are_plates;
}

void AddPlates(const ModelContext& context, Registry& registry) {
  AddBuiltin(registry, std::string(kPlates),
             [context](const CallSite& site) { return BindPlates(site, context); });
}

}  // namespace viva
