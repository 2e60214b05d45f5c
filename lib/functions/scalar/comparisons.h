#pragma once

#include "core/registry.h"

namespace viva {

// Extends a test of scalars to VIVA's types: a list passes if any one element does, and a detection
// that is compared with text is its label.
Binding OnAnyElement(Binding test);

// Wraps a test of text against a pattern, so that it is an error on a model's label if none of the
// model's labels matches.
Binding CheckingLabels(Binding test);

}  // namespace viva
