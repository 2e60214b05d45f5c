#pragma once

#include <string_view>

#include "core/bound_expr.h"

// An IMAGE is a frame and, if it is of Type::EditedImage, the edits that make it from that frame.
// They are text, such as "crop(0,0,0.5,0.5) resize(320,180)". No pixel is touched until a call, or
// the reader of a result, wants it.

namespace viva {

inline bool IsImage(const Type& type) { return type.kind() == Type::Kind::kImage; }

// A list of whole frames, such as `clip` gives.
inline bool IsClip(const Type& type) { return type.is_list() && type.element() == Type::Image(); }

// The scalar function that EditedExpr makes. MakeBoundExpr sees through it to its two arguments.
inline constexpr std::string_view kEdited = "edited";

// From a plain frame and TEXT.
ExprPtr EditedExpr(const ExprPtr& frame, const ExprPtr& edits);

// The two halves of any IMAGE.
ExprPtr FrameOf(const ExprPtr& image);
ExprPtr EditsOf(const ExprPtr& image);

// Completes a call whose IMAGE is a plain frame, so that it applies these edits to it.
ExprPtr WithEdits(BoundExpr call, const ExprPtr& edits);

// Whether the call is made once for each of a list of edits, and gives the list of their results.
// Each is cached just as a call with those edits alone is.
inline bool IsForEachEdit(const BoundExpr& call) {
  return call.is_edited && call.args.back()->type.is_list();
}

// The edits that a call with an IMAGE applies to every row. None if they vary.
std::optional<std::string_view> FixedEdits(const BoundExpr& call);

// What is left of `edits` once `done` are. None unless it begins with those.
std::optional<std::string_view> EditsAfter(std::string_view edits, std::string_view done);

// The error for a call of this name.
absl::Status TwoImages(std::string_view function);

// An image that a user gave as a parameter. Only what takes examples can read it.
ExprPtr PictureExpr(const Value& picture);

}  // namespace viva
