#pragma once

#include <memory>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "core/term.h"

// Follows a model's labels through terms, so that a test for a label that cannot occur is an error
// and not an empty answer.

namespace viva {

// All that a value's labels can be. The value is text, a detection, an event, or lists of one.
struct LabelSet {
  std::string model;  // Empty if all are constants, which alone are never checked.
  std::set<std::string> names;
};

using LabelSetPtr = std::shared_ptr<const LabelSet>;

// Null if any label may occur.
LabelSetPtr LabelsOf(const Term& term);
// Null if either is.
LabelSetPtr UnionOf(const LabelSetPtr& a, const LabelSetPtr& b);

// The same term, with the same id, whose labels are these. Null leaves it as it is.
TermPtr WithLabels(const TermPtr& term, LabelSetPtr labels);

// Fails if a text constant among the operands is no label that the first of the others can have.
absl::Status CheckLabels(const Terms& operands);
// Fails if a test of one label, such as LIKE, holds for none that can occur.
absl::Status CheckSomeLabelPasses(const Term& test);

}  // namespace viva
