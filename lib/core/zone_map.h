#pragma once

#include "core/column.h"

namespace viva {

// Summarizes a column, NULLs aside, in a few values of its type, so that a scan can skip it:
//
//   numbers, dates, timestamps   the least and the greatest
//   booleans, texts              each that occurs
//   lists of text                one list, of each text that occurs
//   DETECTIONS                   one list, of each label's best detection
//
// The summary has no rows for other types, or if there are too many distinct texts.
Column ZoneMapOf(const Column& column);

}  // namespace viva
