#include "viva/type.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/detection.h"

namespace viva {

Type::Type(Kind kind, std::vector<Field> fields)
    : kind_(kind), fields_(std::make_shared<const std::vector<Field>>(std::move(fields))) {}

Type Type::List(Type element) { return {Kind::kList, {{"", std::move(element)}}}; }

Type Type::Struct(std::vector<Field> fields) { return {Kind::kStruct, std::move(fields)}; }

Type Type::Interval() {
  static const Type kType(Kind::kInterval,
                          {{"months", BigInt()}, {"days", BigInt()}, {"microseconds", BigInt()}});
  return kType;
}

Type Type::EditedImage() {
  static const Type kType(Kind::kImage, {{"frame", Image()}, {"edits", Text()}});
  return kType;
}

Type Type::Audio() {
  static const Type kType(Kind::kAudio,
                          {{"video_id", BigInt()}, {"start", BigInt()}, {"length", BigInt()}});
  return kType;
}

Type Type::Vector() { return {Kind::kVector, {{"", Double()}}}; }

Type Type::Window() {
  return {Kind::kWindow, {{"video", Text()}, {"start", Double()}, {"end", Double()}}};
}

const Type& Type::element() const { return fields_->front().type; }

std::span<const Field> Type::fields() const {
  return fields_ ? *fields_ : std::span<const Field>();
}

std::string Type::ToString() const {
  switch (kind_) {
    case Kind::kNull: return "NULL";
    case Kind::kBoolean: return "BOOLEAN";
    case Kind::kBigInt: return "BIGINT";
    case Kind::kDouble: return "DOUBLE";
    case Kind::kText: return "TEXT";
    case Kind::kDate: return "DATE";
    case Kind::kTimestamp: return "TIMESTAMP";
    case Kind::kInterval: return "INTERVAL";
    case Kind::kImage: return "IMAGE";
    case Kind::kAudio: return "AUDIO";
    case Kind::kVector: return "VECTOR";
    case Kind::kDetection: {
      std::string name;
      for (const Field& field : fields().subspan(kFirstOptionalField))
        name += DeclarationOf(field).type_prefix;
      return name + "DETECTION";
    }
    case Kind::kWindow: return "WINDOW";
    case Kind::kList:
      return element().ToString() + (element().kind() == Kind::kDetection ? "S" : "[]");
    case Kind::kStruct: break;
  }
  const auto write = [](std::string* out, const Field& field) {
    absl::StrAppend(out, field.name, " ", field.type.ToString());
  };
  return absl::StrCat("STRUCT(", absl::StrJoin(fields(), ", ", write), ")");
}

bool operator==(const Type& a, const Type& b) {
  return a.kind_ == b.kind_ &&
         (a.fields_ == b.fields_ || std::ranges::equal(a.fields(), b.fields()));
}

}  // namespace viva
