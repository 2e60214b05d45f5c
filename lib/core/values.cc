#include "core/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/detection.h"
#include "core/names.h"
#include "core/overloaded.h"
#include "core/shapes.h"
#include "core/status.h"
#include "core/times.h"

namespace viva {
namespace {

using Kind = Type::Kind;

constexpr int kMaxListLevels = 16;

// The shortest text that reads back as the same number, and that never looks like an integer.
std::string FormatDouble(double number) {
  if (std::isnan(number)) return "nan";
  const double size = std::abs(number);
  const bool plain = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 40> buffer{};
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number, format).ptr);
  return plain && !absl::StrContains(text, '.') ? text + ".0" : text;
}

std::string FormatList(const auto& elements, absl::TimeZone zone) {
  const auto write = [&](std::string* out, const Value& value) { *out += value.ToString(zone); };
  return absl::StrCat("[", absl::StrJoin(elements, ", ", write), "]");
}

std::string FormatDetection(const Detection& found, absl::TimeZone zone) {
  const auto [x1, y1, x2, y2] = found.box;
  std::string text =
      absl::StrCat(found.label, " ", found.score, " (", x1, ", ", y1, ", ", x2, ", ", y2, ")");
  for (const OptionalDetectionField& field : OptionalDetectionFields()) {
    if (const Value value = field.get(found); !value.is_null())
      absl::StrAppend(&text, field.text_prefix, value.ToString(zone));
  }
  return text;
}

absl::StatusOr<Value> ConformDetection(Detection detection, const Type& type) {
  for (const OptionalDetectionField& field : OptionalDetectionFields()) {
    if (std::ranges::count(type.fields().subspan(kFirstOptionalField), field.name, &Field::name) ==
        0)
      field.set(detection, {});
  }
  const auto round = [](double x) {
    return std::round(std::clamp(x, 0.0, 1.0) * kScoreSteps) / kScoreSteps;
  };
  if (std::isnan(detection.score) || detection.score < 0 || detection.score > 1.001) {
    return QueryError("a detection's score must lie between 0 and 1, not ", detection.score);
  }
  detection.score = round(detection.score);
  Box& box = detection.box;
  for (double* corner : {&box.x1, &box.y1, &box.x2, &box.y2}) {
    if (!IsFraction(*corner)) {
      return QueryError("a box is given in fractions of the frame, but one corner is ", *corner);
    }
    *corner = round(*corner);
  }
  box = Ordered(box);
  return detection;
}

}  // namespace

std::string Value::ToString(absl::TimeZone zone) const {
  return std::visit(
      Overloaded{
          [](std::monostate) -> std::string { return "NULL"; },
          [](bool truth) -> std::string { return truth ? "true" : "false"; },
          [](std::int64_t number) { return absl::StrCat(number); },
          [](double number) { return FormatDouble(number); },
          [](const std::string& text) { return text; },
          [](absl::CivilDay day) {
            return absl::FormatTime("%E4Y-%m-%d", absl::FromCivil(day, absl::UTCTimeZone()),
                                    absl::UTCTimeZone());
          },
          [&](absl::Time time) { return FormatTimestamp(time, zone); },
          [](LocalTime time) {
            return FormatTimestamp(Resolve(time, absl::UTCTimeZone()), absl::UTCTimeZone());
          },
          [](Interval interval) { return FormatInterval(interval); },
          [&](const List& list) { return FormatList(list, zone); },
          [&](const Vector& vector) { return FormatList(vector, zone); },
          [&](const Struct& fields) {
            std::string text;
            for (std::size_t i = 0; i < fields.names.size(); ++i) {
              absl::StrAppend(&text, i ? ", '" : "'", fields.names[i],
                              "': ", fields.values[i].ToString(zone));
            }
            return absl::StrCat("{", text, "}");
          },
          [&](const Detection& found) { return FormatDetection(found, zone); },
          [](const Window& window) {
            return absl::StrCat(window.video, " [", window.start, ", ", window.end, ")");
          },
          [](const FrameRef& frame) {
            return absl::StrCat("<frame ", frame.frame_number, frame.edits.empty() ? "" : " ",
                                frame.edits, ">");
          },
          [](const Image& image) {
            return absl::StrCat("<image ", image.width, "x", image.height, ">");
          },
          [](AudioRef sound) {
            return absl::StrCat("<audio ", SecondsAt(sound.start), " to ",
                                SecondsAt(sound.start + sound.length), " s>");
          },
          [](const Audio& audio) {
            return absl::StrCat("<audio of ", SecondsAt(std::ssize(audio.samples)), " s>");
          },
      },
      data_);
}

bool IsScalar(const Type& type) {
  return type.kind() >= Kind::kBoolean && type.kind() <= Kind::kInterval;
}

bool IsMedia(const Type& type) {
  return type.kind() == Kind::kImage || type.kind() == Kind::kAudio;
}

bool HoldsMedia(const Type& type) {
  return IsMedia(type) || std::ranges::any_of(type.fields(), HoldsMedia, &Field::type);
}

std::optional<Type> ParseType(std::string_view name) {
  if (std::ranges::count(name, '[') > kMaxListLevels) return std::nullopt;
  if (absl::ConsumeSuffix(&name, "[]")) {
    const std::optional<Type> element = ParseType(name);
    return element ? std::optional(Type::List(*element)) : std::nullopt;
  }
  static const NameMap<Type> kAliases = {
      {"BOOL", Type::Boolean()},         {"INT", Type::BigInt()},
      {"INTEGER", Type::BigInt()},       {"SMALLINT", Type::BigInt()},
      {"TINYINT", Type::BigInt()},       {"FLOAT", Type::Double()},
      {"REAL", Type::Double()},          {"VARCHAR", Type::Text()},
      {"STRING", Type::Text()},          {"DATETIME", Type::Timestamp()},
      {"TIMESTAMPTZ", Type::Timestamp()}};
  if (const auto alias = kAliases.find(name); alias != kAliases.end()) return alias->second;
  for (const Type& type : {Type(), Type::Boolean(), Type::BigInt(), Type::Double(), Type::Text(),
                           Type::Date(), Type::Timestamp(), Type::Interval(), Type::Image(),
                           Type::Audio(), Type::Vector(), Type::Window()}) {
    if (absl::EqualsIgnoreCase(name, type.ToString())) return type;
  }
  for (const Type& type : Type::DetectionVariants()) {
    if (absl::EqualsIgnoreCase(name, type.ToString())) return type;
    if (absl::EqualsIgnoreCase(name, Type::List(type).ToString())) return Type::List(type);
  }
  return std::nullopt;
}

absl::Status UnknownType(std::string_view name) {
  return UnknownName("type", name,
                     std::vector<std::string>{"BOOLEAN", "BIGINT", "DOUBLE", "TEXT", "DATE",
                                              "TIMESTAMP", "INTERVAL", "VECTOR"});
}

std::optional<Type> CommonType(const Type& a, const Type& b) {
  if (a == b || b.kind() == Kind::kNull) return a;
  if (a.kind() == Kind::kNull) return b;
  if (a.kind() > b.kind()) return CommonType(b, a);
  if (a.kind() == Kind::kImage && b.kind() == Kind::kImage) return Type::EditedImage();
  if (a.kind() == Kind::kDetection && b.kind() == Kind::kDetection)
    return CommonDetectionType(a, b);
  if (a.kind() < Kind::kDouble && b.is_number()) return b;
  if (a.kind() == Kind::kDate && b.kind() == Kind::kTimestamp) return b;
  if (a.is_list() && b.is_list()) {
    if (const auto element = CommonType(a.element(), b.element())) return Type::List(*element);
  }
  if (a.kind() != Kind::kStruct || b.kind() != Kind::kStruct ||
      !std::ranges::equal(a.fields(), b.fields(), {}, &Field::name, &Field::name))
    return std::nullopt;
  std::vector<Field> fields;
  for (const Field& field : a.fields()) {
    const std::optional<Type> common = CommonType(field.type, b.fields()[fields.size()].type);
    if (!common) return std::nullopt;
    fields.push_back({field.name, *common});
  }
  return Type::Struct(std::move(fields));
}

absl::StatusOr<Type> TypeOf(const Value& value) {
  using Found = absl::StatusOr<Type>;
  const Overloaded type_of{[](std::monostate) -> Found { return Type(); },
                           [](bool) -> Found { return Type::Boolean(); },
                           [](std::int64_t) -> Found { return Type::BigInt(); },
                           [](double) -> Found { return Type::Double(); },
                           [](const std::string&) -> Found { return Type::Text(); },
                           [](absl::CivilDay) -> Found { return Type::Date(); },
                           [](absl::Time) -> Found { return Type::Timestamp(); },
                           [](LocalTime) -> Found { return Type::Timestamp(); },
                           [](Interval) -> Found { return Type::Interval(); },
                           [](const Value::Vector&) -> Found { return Type::Vector(); },
                           [](const Detection& found) -> Found { return DetectionTypeOf(found); },
                           [](const Window&) -> Found { return Type::Window(); },
                           [](const FrameRef&) -> Found { return Type::Image(); },
                           [](const Image&) -> Found { return Type::Image(); },
                           [](AudioRef) -> Found { return Type::Audio(); },
                           [](const Audio&) -> Found { return Type::Audio(); },
                           [](const Value::List& list) -> Found {
                             Type element;
                             for (const Value& item : list) {
                               ASSIGN_OR_RETURN(const Type type, TypeOf(item));
                               const std::optional<Type> common = CommonType(element, type);
                               if (!common)
                                 return QueryError("a list mixes ", element.ToString(), " and ",
                                                   type.ToString());
                               element = *common;
                             }
                             return Type::List(element);
                           },
                           [](const Value::Struct& members) -> Found {
                             if (members.names.size() != members.values.size())
                               return QueryError("a struct needs a name for each value");
                             std::vector<Field> fields;
                             for (std::size_t i = 0; i < members.names.size(); ++i) {
                               ASSIGN_OR_RETURN(const Type type, TypeOf(members.values[i]));
                               fields.push_back({members.names[i], type});
                             }
                             return Type::Struct(std::move(fields));
                           }};
  return std::visit(type_of, value.variant());
}

absl::StatusOr<Value> ParseValue(std::string_view text, const Type& type, absl::TimeZone zone) {
  const std::string_view word = absl::StripAsciiWhitespace(text);
  switch (type.kind()) {
    case Kind::kText: return Value(text);
    case Kind::kBoolean:
      if (bool truth = false; absl::SimpleAtob(word, &truth)) return Value(truth);
      break;
    case Kind::kBigInt:
      if (std::int64_t number = 0; absl::SimpleAtoi(word, &number)) return Value(number);
      break;
    case Kind::kDouble:
      if (double number = 0; absl::SimpleAtod(word, &number)) return Value(number);
      break;
    case Kind::kDate:
      if (const auto time = ParseTimestamp(word)) {
        return time->Is<LocalTime>() ? absl::CivilDay(time->As<LocalTime>().clock)
                                     : absl::ToCivilDay(time->As<absl::Time>(), zone);
      }
      break;
    case Kind::kTimestamp:
      if (const auto time = ParseTimestamp(word)) return Conform(*time, type, zone);
      break;
    case Kind::kInterval:
      if (const auto interval = ParseInterval(word)) return *interval;
      break;
    default: break;
  }
  return QueryError("cannot read '", text, "' as ", type.ToString());
}

absl::StatusOr<Value> Conform(const Value& value, const Type& type, absl::TimeZone zone) {
  const Kind kind = type.kind();
  if (value.is_null()) return value;
  if (kind == Kind::kImage && value.Is<FrameRef>()) return value;
  if (kind == Kind::kDetection && value.Is<Detection>())
    return ConformDetection(value.As<Detection>(), type);
  if (type.is_number() && value.Is<bool>()) return Conform(Value(int{value.As<bool>()}), type);
  if (kind == Kind::kDouble && value.Is<std::int64_t>()) {
    return Value(static_cast<double>(value.As<std::int64_t>()));
  }
  if (kind == Kind::kTimestamp && value.Is<absl::CivilDay>()) {
    return Resolve({value.As<absl::CivilDay>()}, zone);
  }
  if (kind == Kind::kTimestamp && value.Is<LocalTime>())
    return Resolve(value.As<LocalTime>(), zone);
  if (kind == Kind::kList && value.Is<Value::Vector>()) {
    const auto& vector = value.As<Value::Vector>();
    return Conform(Value::List(vector.begin(), vector.end()), type);
  }
  if (type.is_list() && value.Is<Value::List>()) {
    Value::List list;
    for (const Value& item : value.As<Value::List>()) {
      ASSIGN_OR_RETURN(list.emplace_back(), Conform(item, type.element(), zone));
    }
    if (kind == Kind::kList) return list;
    Value::Vector vector;
    for (const Value& item : list) {
      if (item.is_null()) return QueryError("a VECTOR cannot hold NULL");
      vector.push_back(static_cast<float>(item.As<double>()));
    }
    return vector;
  }
  ASSIGN_OR_RETURN(const Type actual, TypeOf(value));
  if (actual != type && (kind != Kind::kStruct || CommonType(actual, type) != type))
    return QueryError("expected ", type.ToString(), ", not ", actual.ToString());
  if (kind != Kind::kStruct) return value;
  Value::Struct members = value.As<Value::Struct>();
  for (std::size_t i = 0; i < members.values.size(); ++i) {
    ASSIGN_OR_RETURN(members.values[i], Conform(members.values[i], type.fields()[i].type, zone));
  }
  return members;
}

}  // namespace viva
