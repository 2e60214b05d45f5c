#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "functions/models/gallery.h"
#include "functions/models/models.h"
#include "vision/face.h"

// What the tasks on faces share. Every face down to the detector's floor is embedded or rated, and
// those results are cached. Thresholds, names and the choice of faces are applied afterwards, so
// changing any of them reruns no model.

namespace viva {

inline constexpr std::string_view kFaceDetectionTask = "face_detection";
inline constexpr std::string_view kFaceRecognitionTask = "face_recognition";
// The built-ins of those two tasks.
inline constexpr std::string_view kFaceDetection = "face_detection";
inline constexpr std::string_view kFaceRecognition = "face_recognition";

// A detector's cached result for one frame is a VECTOR, which holds each face's score, box and
// landmarks, best first. The other models align their crops by the landmarks.
Value::Vector PackFaces(const std::vector<Face>& faces);
std::vector<Face> UnpackFaces(const Column& found, std::size_t row);

// The packed faces `found`, as DETECTIONS of unknown people.
ExprPtr FaceBoxesExpr(const ExprPtr& found);

// For each of `faces`, the one of `emotions` that lies at its box. All three are DETECTIONS.
ExprPtr EmotionsOfExpr(const ExprPtr& emotions, const ExprPtr& faces);

// The people whom the recogniser can name. It fails if some were enrolled with another model alone.
absl::StatusOr<std::shared_ptr<const Gallery>> GalleryFor(const ModelEntry& recognizer,
                                                          const ModelContext& context);

// `name(image [, min_score => x] [, min_similarity => y])`, for a detector or a recogniser. The
// other of the two is the model that serves its built-in.
absl::StatusOr<ExprPtr> BindFaces(const ModelEntry& model, CallSite site,
                                  const ModelContext& context);

// What `binding` makes of a use within a redaction, where a missed face costs more than a false
// one: faces are sought at every scale and, unless the use gives `min_score`, down to the floor.
absl::StatusOr<ExprPtr> BindForRedaction(const Binding& binding, const CallSite& site);

// Drops the recognition of faces from `detections`, wherever the boxes do not depend on the names.
ExprPtr WithoutRecognition(const ExprPtr& detections, bool is_anyone_enrolled);

// The calls that find the faces which `expr` embeds, if it embeds any.
ExprList FacesEmbeddedBy(const ExprPtr& expr);

// `face_embedding(image [, face])`: the VECTOR of that face, which is a detection, or else of the
// best one. NULL if there is none.
absl::StatusOr<ExprPtr> BindFaceEmbedding(const CallSite& site, const ModelContext& context);

}  // namespace viva
