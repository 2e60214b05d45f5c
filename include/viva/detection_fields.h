#pragma once

#include <span>
#include <string>

#include "viva/type.h"
#include "viva/value.h"

namespace viva {

// A field that a detection may have after its label, score and box, such as track_id. Code that
// converts detections loops over these, so that it need not name any.
struct OptionalDetectionField {
  std::string name;
  Type type;
  std::string type_prefix;  // What the field adds to the name of the type: "TRACKED_".
  std::string text_prefix;  // What precedes the value in Value::ToString: " #".

  // NULL if the detection lacks the field.
  Value (*get)(const Detection& detection);
  // NULL removes the field, as does a value of another type.
  void (*set)(Detection& detection, const Value& value);
};

// In the order in which a detection's type lists them.
std::span<const OptionalDetectionField> OptionalDetectionFields();

}  // namespace viva
