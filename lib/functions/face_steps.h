#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "core/column.h"
#include "functions/model_library.h"
#include "vision/face.h"

// The cached steps behind faces and emotions. None of them knows who is enrolled.

namespace viva {

// (image) -> VECTOR: kNumbersPerFace for each face, best first. DETECTIONS have no room for the
// landmarks that the other steps align by. Given a second argument, it looks at every scale.
absl::StatusOr<LoadedModel> LoadFaceDetector(const ModelPackage& package);
// (image, faces) -> VECTOR: the unit embedding of each face, end to end.
absl::StatusOr<LoadedModel> LoadFaceRecognizer(const ModelPackage& package);
// (image, faces) -> DETECTIONS: the likeliest emotion of each face, with its box.
absl::StatusOr<LoadedModel> LoadEmotionModel(const ModelPackage& package);

// The score, the box and the landmarks, in Face's order.
inline constexpr std::size_t kNumbersPerFace = 15;

// To and from one row of the detector's step.
Value::Vector PackFaces(const std::vector<Face>& faces);
std::vector<Face> UnpackFaces(const Column& found, std::size_t row);

}  // namespace viva
