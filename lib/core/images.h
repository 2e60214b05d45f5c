#pragma once

#include <string_view>

#include "core/term.h"

// An IMAGE is a frame and, if it is of Type::EditedImage, the edits that make it from that frame.
// They are text, such as "crop(0,0,0.5,0.5) resize(320,180)". No pixel is touched until a call, or
// the reader of a result, wants it.

namespace viva {

inline bool IsImage(const Type& type) { return type.kind() == Type::Kind::kImage; }

// A list of whole frames, such as `clip` gives.
inline bool IsClip(const Type& type) { return type.is_list() && type.element() == Type::Image(); }

// The scalar function that EditedTerm makes. MakeTerm sees through it to its two arguments.
inline constexpr std::string_view kEdited = "edited";

// From a plain frame and TEXT.
TermPtr EditedTerm(const TermPtr& frame, const TermPtr& edits);

// The two halves of any IMAGE.
TermPtr FrameOf(const TermPtr& image);
TermPtr EditsOf(const TermPtr& image);

// Completes a call whose IMAGE is a plain frame, so that it applies these edits to it.
TermPtr WithEdits(Term call, const TermPtr& edits);

// Whether the call is made once for each of a list of edits, and gives the list of their results.
// Each is cached just as a call with those edits alone is.
inline bool IsForEachEdit(const Term& call) {
  return call.is_edited && call.args.back()->type.is_list();
}

// The edits that a call with an IMAGE applies to every row. None if they vary.
std::optional<std::string_view> FixedEdits(const Term& call);

// What is left of `edits` once `done` are. None unless it begins with those.
std::optional<std::string_view> EditsAfter(std::string_view edits, std::string_view done);

// The error for a call of this name.
absl::Status TwoImages(std::string_view function);

// An image that a user gave as a parameter. Only what takes examples can read it.
TermPtr PictureTerm(const Value& picture);

}  // namespace viva
