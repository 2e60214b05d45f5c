#include "core/detection.h"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

namespace viva {
namespace {

// Declares the field that a std::optional member of Detection holds.
template <auto kMember>
OptionalDetectionField Declare(const char* name, const Type& type, const char* type_prefix,
                               const char* text_prefix) {
  using T = std::remove_reference_t<decltype(*(std::declval<Detection&>().*kMember))>;
  const auto get = [](const Detection& from) {
    return from.*kMember ? Value(*(from.*kMember)) : Value();
  };
  const auto set = [](Detection& to, const Value& value) {
    (to.*kMember).reset();
    if (value.Is<T>()) to.*kMember = value.As<T>();
  };
  return {name, type, type_prefix, text_prefix, get, set};
}

// The type that has the optional fields for which `has` holds.
const Type& DetectionTypeWith(const auto& has) {
  std::size_t subset = 0;
  for (std::size_t bit = 1; const OptionalDetectionField& field : OptionalDetectionFields()) {
    if (has(field)) subset |= bit;
    bit <<= 1;
  }
  return Type::DetectionVariants()[subset];
}

}  // namespace

// A new field is a member of Detection and a line here. Add it last: the order of the fields, and
// of their prefixes in a type's name, is stored.
std::span<const OptionalDetectionField> OptionalDetectionFields() {
  static const std::array kFields = {
      Declare<&Detection::track_id>("track_id", Type::BigInt(), "TRACKED_", " #"),
  };
  return kFields;
}

// Bit i of a type's position says whether it has optional field i.
std::span<const Type> Type::DetectionVariants() {
  static const std::vector<Type> kVariants = [] {
    std::vector<Type> all(
        1,
        Type(Kind::kDetection, {{"label", Text()}, {"score", Double()}, {"box", BoxStructType()}}));
    for (const OptionalDetectionField& optional : OptionalDetectionFields()) {
      for (std::size_t i = 0, without = all.size(); i < without; ++i) {
        std::vector<Field> fields = *all[i].fields_;
        fields.push_back({optional.name, optional.type});
        all.push_back({Kind::kDetection, std::move(fields)});
      }
    }
    return all;
  }();
  return kVariants;
}

Type Type::Detection() { return DetectionVariants().front(); }

Type Type::TrackedDetection() {
  return DetectionTypeWith([](const auto& field) { return field.name == "track_id"; });
}

const Type& BoxStructType() {
  static const Type kType = Type::Struct({{"x1", Type::Double()},
                                          {"y1", Type::Double()},
                                          {"x2", Type::Double()},
                                          {"y2", Type::Double()}});
  return kType;
}

Value BoxStructOf(const Box& box) {
  return Value::Struct{.values = {box.x1, box.y1, box.x2, box.y2}};
}

const OptionalDetectionField& DeclarationOf(const Field& field) {
  return *std::ranges::find(OptionalDetectionFields(), field.name, &OptionalDetectionField::name);
}

const Type& DetectionTypeOf(const Detection& detection) {
  return DetectionTypeWith([&](const auto& field) { return !field.get(detection).is_null(); });
}

const Type& CommonDetectionType(const Type& a, const Type& b) {
  return DetectionTypeWith([&](const auto& field) {
    return std::ranges::count(a.fields(), field.name, &Field::name) != 0 &&
           std::ranges::count(b.fields(), field.name, &Field::name) != 0;
  });
}

}  // namespace viva
