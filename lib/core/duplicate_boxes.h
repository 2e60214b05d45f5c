#pragma once

#include <cstdint>
#include <string_view>

#include "core/bound_expr.h"

// Which detections of one frame are of the same thing, and what the planner may assume about the
// scalar that drops them.

namespace viva {

// The scalar that keeps the best box of each thing in its first argument.
inline constexpr std::string_view kMergedBoxes = "merged boxes";

// The scalar that gives each detection's label its common spelling, and changes nothing else.
inline constexpr std::string_view kRespeltLabels = "respelt labels";

// How two labels relate, as far as it tells whether their boxes may be of one thing.
class LabelKind {
 public:
  explicit LabelKind(std::string_view label);

  // A person's box never gives way to one of another label, since people ride, wear and carry
  // things that are as large as they are.
  bool is_person() const { return group_ == kPerson; }
  // Whether detectors often take one for the other, as they do a car and a truck.
  bool Resembles(LabelKind other) const { return group_ > kPerson && group_ == other.group_; }

 private:
  static constexpr std::uint8_t kUnknown = 0;
  static constexpr std::uint8_t kPerson = 1;

  std::uint8_t group_ = kUnknown;
};

// The intersection over union above which two boxes are of one thing. It is never below
// kLeastDuplicateIou, and is 1 for things that stay apart.
double DuplicateIou(LabelKind a, LabelKind b, bool is_same_label);
inline constexpr double kLeastDuplicateIou = 0.7;

// If `test` asks only whether merged detections hold a person, this returns those detections as
// they were before merging, which give the same answer. Otherwise it returns null.
ExprPtr UnmergedForTest(const BoundExpr& test);

}  // namespace viva
