#pragma once

#include "core/column.h"

namespace viva {

// A few values of the column's own type that speak for all of it, NULLs aside:
//
//   numbers, dates, timestamps   the least and the greatest
//   truths, texts                each that occurs
//   lists of text                one list, of each text that occurs
//   DETECTIONS                   one list, of each label's best detection
//
// It has no rows if there is nothing to tell: for other types, and where texts are many.
Column ZoneMapOf(const Column& column);

}  // namespace viva
