#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace viva {

struct Field;

// The type of a column or an expression. Immutable and cheap to copy.
class Type {
 public:
  enum class Kind : std::uint8_t {
    kNull,  // The type of a bare NULL.
    kBoolean,
    kBigInt,
    kDouble,
    kText,
    kDate,
    kTimestamp,
    kInterval,
    kImage,
    kAudio,
    kList,
    kStruct,
    kVector,     // A list of numbers, kept in single precision.
    kDetection,  // A struct of label, score and box.
    kWindow,     // A struct of video, start and end.
  };

  Type() = default;

  static Type Boolean() { return Type(Kind::kBoolean); }
  static Type BigInt() { return Type(Kind::kBigInt); }
  static Type Double() { return Type(Kind::kDouble); }
  static Type Text() { return Type(Kind::kText); }
  static Type Date() { return Type(Kind::kDate); }
  static Type Timestamp() { return Type(Kind::kTimestamp); }
  static Type Interval();
  static Type Image() { return Type(Kind::kImage); }
  // An IMAGE that crop or the like made, as the engine holds it: a frame and its edits.
  static Type EditedImage();
  static Type Audio();
  static Type List(Type element);
  static Type Struct(std::vector<Field> fields);
  static Type Vector();
  static Type Detection();
  static Type Detections() { return List(Detection()); }
  // A detection with a fourth field, track_id. It converts to a plain one.
  static Type TrackedDetection();
  static Type TrackedDetections() { return List(TrackedDetection()); }
  static Type Window();
  // A detection's type for each subset of OptionalDetectionFields(), the plain one first.
  static std::span<const Type> DetectionVariants();

  Kind kind() const { return kind_; }
  bool is_number() const { return kind_ == Kind::kBigInt || kind_ == Kind::kDouble; }
  bool is_list() const { return kind_ == Kind::kList || kind_ == Kind::kVector; }
  bool is_struct() const {
    return kind_ == Kind::kStruct || kind_ == Kind::kDetection || kind_ == Kind::kWindow;
  }

  // Requires is_list().
  const Type& element() const;
  // A struct's fields, or a list's element as one unnamed field. Of the scalars, only INTERVAL
  // has any: its months, days and microseconds. AUDIO has those of an AudioRef.
  std::span<const Field> fields() const;

  // The SQL spelling: "BIGINT", "TEXT[]", "DETECTIONS".
  std::string ToString() const;

  friend bool operator==(const Type& a, const Type& b);

 private:
  explicit Type(Kind kind) : kind_(kind) {}
  Type(Kind kind, std::vector<Field> fields);

  Kind kind_ = Kind::kNull;
  std::shared_ptr<const std::vector<Field>> fields_;
};

// A named column of a result, or a member of a struct.
struct Field {
  std::string name;
  Type type;

  friend bool operator==(const Field&, const Field&) = default;
};

}  // namespace viva
