#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "functions/models.h"

// face_detection and emotion_detection: macros over the steps of face_steps.h. Every face down to
// the detector's floor is embedded or rated. Thresholds, names and the choice of faces are applied
// to those results, so changing any of them reruns nothing.

namespace viva {

// The built-ins whose models find faces, and embed them.
inline constexpr std::string_view kFaceDetection = "face_detection";
inline constexpr std::string_view kFaceRecognition = "face_recognition";

// `name(image [, min_score => x] [, min_similarity => y])`. The model is a detector or a
// recogniser, and the database's own serves as the other.
absl::StatusOr<TermPtr> BindFaces(const ModelEntry& model, CallSite site,
                                  const ModelContext& context);

// What `binding` makes of a use within a redaction, where a missed face costs more than a false
// one: faces are sought at every scale and, unless the use gives `min_score`, down to the floor.
absl::StatusOr<TermPtr> BindForRedaction(const Binding& binding, const CallSite& site);

// The same boxes with no face recognised, as far as they do not depend on who is who.
TermPtr WithoutRecognition(const TermPtr& detections, bool is_anyone_enrolled);

// If the term makes embeddings of faces, the calls that find those faces.
Terms FacesEmbeddedBy(const TermPtr& term);

// `name(image [, faces] [, min_score => x])`
absl::StatusOr<TermPtr> BindEmotions(const ModelEntry& model, CallSite site,
                                     const ModelContext& context);

// `face_embedding(image [, face])`: the VECTOR of that face, which is a detection, or else of the
// best one. NULL if there is none.
absl::StatusOr<TermPtr> BindFaceEmbedding(const CallSite& site, const ModelContext& context);

}  // namespace viva
