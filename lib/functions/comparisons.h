#pragma once

#include "absl/status/statusor.h"
#include "core/registry.h"

namespace viva {

// Extends a test of scalars to VIVA's types: a list passes if any one element does, and a detection
// that is compared with text is its label.
Binding OnAnyElement(Binding test);

// For a test of text against a pattern: on a model's label, one that no label passes is an error.
Binding TestsText(Binding test);

}  // namespace viva
