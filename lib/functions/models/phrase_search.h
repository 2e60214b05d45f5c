#pragma once

#include "functions/models/model_library.h"

// The cached functions of a model that finds things by a phrase or by a picture.

namespace viva {

// (image, phrases [, example]) -> DETECTIONS, best first and down to the model's floor. `phrases`
// is TEXT or a list of that. With `example`, a VECTOR, that is sought and `phrases` is its label.
ModelFunctionSpec PhraseSearchSpec();

// (picture) -> the VECTOR of the thing that the picture shows.
ModelFunctionSpec PictureQuerySpec();

// Whether the phrase is all white space, and so names nothing.
bool IsBlankPhrase(std::string_view phrase);

// Fails for more phrases than one call takes.
absl::Status CheckPhraseCount(std::size_t count);

}  // namespace viva
