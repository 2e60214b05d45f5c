#pragma once

#include "viva/expr.h"

// Short ways to say common things about detections; see docs/detections.md and docs/plates.md.

namespace viva {

// How many of the detections have the label, or any of a list of labels.
//
//   CountOf(Col("objects"), "car") >= 3
inline Expr CountOf(const Expr& detections, const Expr& labels) {
  return Call("count_of", {detections, labels});
}

// The detections that have the label, or any of a list of labels.
//
//   Only(Col("objects"), Value::List{"car", "bus"})
inline Expr Only(const Expr& detections, const Expr& labels) {
  return Call("only", {detections, labels});
}

// The name of the colour of the thing that fills the image.
inline Expr Color(const Expr& image) { return Call("color", {image}); }

// The number plates in the image, with their characters as their labels.
inline Expr Plates(const Expr& image) { return Call("plates", {image}); }
// The vehicles, each labelled with its plate where that can be read.
inline Expr Plates(const Expr& image, const Expr& vehicles) {
  return Call("plates", {image, vehicles});
}

// Whether two plates differ only in what readers confuse. Each is text, a detection or a list.
inline Expr SamePlate(const Expr& a, const Expr& b) { return Call("same_plate", {a, b}); }

// An aggregate: the plate that a group's readings agree on.
inline Expr PlateVote(const Expr& readings) { return Call("plate_vote", {readings}); }

}  // namespace viva
