// `same_plate` expands to an equality of keys, so a join on it probes a hash table.

#include "core/detection.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "vision/plates/spelling.h"

namespace viva {
namespace {

// The key of one plate. A text without letters or digits gets `if_blank`, which differs between the
// two sides, so that such a text matches nothing.
absl::StatusOr<ExprPtr> KeyOfPlate(ExprPtr plate, const std::string& if_blank) {
  if (plate->type.kind() == Type::Kind::kDetection) plate = FieldExpr(plate, kLabelField);
  // A list of plates that are all digits is read from a CSV file as numbers.
  if (plate->type == Type::BigInt()) {
    ASSIGN_OR_RETURN(plate, Apply("CAST", {plate, ConstantExpr(Type::Text(), "TEXT")}));
  }
  const absl::StatusOr<ExprPtr> text = Coerce(plate, Type::Text());
  if (!text.ok()) {
    return QueryError("same_plate compares text, detections or lists of those, not ",
                      plate->type.ToString());
  }
  const Kernel keys = [if_blank](std::span<const Column> args, std::size_t size, Faults& faults) {
    return MapRows<std::string_view>(args.first(1), size, faults, [&](std::string_view written) {
      const std::string key = PlateKey(written);
      return key.empty() ? if_blank : key;
    });
  };
  // The second argument is there so that the expression's id depends on it.
  return ScalarExpr("plate_key", Type::Text(), {*text, ConstantExpr(Type::Text(), if_blank)},
                    PerDistinctText(keys));
}

absl::StatusOr<ExprPtr> KeysOfPlates(const ExprPtr& plates, const std::string& if_blank) {
  const auto key_of = [&](const ExprPtr& plate) { return KeyOfPlate(plate, if_blank); };
  if (!plates->type.is_list()) return key_of(plates);
  if (!plates->is_constant() || plates->constant.IsNull(0)) return EachExpr(plates, "p", key_of);
  const Column& elements = plates->constant.child(0);
  Value::List keys;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    ASSIGN_OR_RETURN(const ExprPtr key, key_of(ConstantExpr(elements.type(), elements.Get(i))));
    keys.push_back(key->value());
  }
  return ConstantExpr(Type::List(Type::Text()), keys);
}

absl::StatusOr<ExprPtr> BindSamePlate(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(ExprPtr left, KeysOfPlates(site.args[0], "<"));
  ASSIGN_OR_RETURN(ExprPtr right, KeysOfPlates(site.args[1], ">"));
  const auto is_fixed_list = [](const ExprPtr& keys) {
    return keys->type.is_list() && keys->is_constant() && !keys->constant.IsNull(0);
  };
  if (is_fixed_list(left)) std::swap(left, right);
  if (is_fixed_list(right)) return Apply("IN", {left, right});
  if (!left->type.is_list() || !right->type.is_list()) return Apply("=", {left, right});
  const auto is_in_right = [&](const ExprPtr& key) { return Apply("=", {key, right}); };
  ASSIGN_OR_RETURN(const ExprPtr found, EachExpr(left, "p", is_in_right));
  return Apply("=", {found, ConstantExpr(Type::Boolean(), true)});
}

}  // namespace

void AddSamePlate(Registry& registry) { registry["same_plate"] = BindSamePlate; }

}  // namespace viva
