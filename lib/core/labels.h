#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/bound_expr.h"

// Follows a model's labels through expressions, so that a test for a label that cannot occur is an
// error and not an empty answer.

namespace viva {

// The labels that a value can have. The value is text, a detection, an event, or a list of those.
struct LabelSet {
  std::string model;  // Empty if the labels all come from constants; those are not checked.
  std::set<std::string> names;
  bool is_respelt = false;  // The model's own labels were given their common spellings.
  bool are_plates = false;  // They are readings of number plates, on which a track votes.
};

using LabelSetPtr = std::shared_ptr<const LabelSet>;

// Null if any label may occur.
LabelSetPtr LabelsOf(const BoundExpr& expr);
// Null if either is.
LabelSetPtr UnionOf(const LabelSetPtr& a, const LabelSetPtr& b);

// A copy of `expr`, with the same id, that has these labels. With null labels, `expr` itself.
ExprPtr WithLabels(const ExprPtr& expr, LabelSetPtr labels);

// COCO's spelling of a label that PASCAL VOC spells otherwise, and any other label as it is.
std::string_view CommonSpelling(std::string_view label);
// Gives the text constants among the operands their common spellings, if the labels of the first
// other operand were given theirs. A test for a model's own spelling then still finds the label.
void RespellConstants(ExprList& operands);

// Fails if a text constant among the operands is no possible label of the first other operand.
absl::Status CheckLabels(const ExprList& operands);
// Fails if a test of one label, such as LIKE, holds for none that can occur.
absl::Status CheckSomeLabelPasses(const BoundExpr& test);

}  // namespace viva
