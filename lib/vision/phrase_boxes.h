#pragma once

#include <vector>

#include "viva/value.h"

// Gives each thing one box, where a detector proposes many. Both functions return the best first,
// in an order that does not depend on the order given.

namespace viva {

// For the boxes of one phrase. This drops a box that repeats a better one, one that is a part of a
// better one or encloses it, and one that is drawn around several things.
std::vector<Detection> OneBoxForEachThing(std::vector<Detection> found);

// For the boxes of several phrases. Of boxes that are nearly the same, the best is kept. A box
// inside another stays, as a helmet does on a person.
std::vector<Detection> OnePhraseForEachThing(std::vector<Detection> found);

}  // namespace viva
