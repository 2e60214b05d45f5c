#include "functions/face_steps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/status.h"
#include "core/vectors.h"
#include "model/postprocess.h"
#include "vision/face_detector.h"
#include "vision/face_network.h"

namespace viva {

Value::Vector PackFaces(const std::vector<Face>& faces) {
  std::vector<double> numbers;
  for (const auto& [score, box, landmarks] : faces) {
    numbers.insert(numbers.end(), {score, box.x1, box.y1, box.x2, box.y2});
    for (const auto& [x, y] : landmarks) numbers.insert(numbers.end(), {x, y});
  }
  return {numbers.begin(), numbers.end()};
}

std::vector<Face> UnpackFaces(const Column& found, std::size_t row) {
  const std::vector<std::uint32_t>& offsets = found.data().offsets;
  std::vector<Face> faces;
  for (std::size_t at = offsets[row]; at + kNumbersPerFace <= offsets[row + 1];
       at += kNumbersPerFace) {
    const double* numbers = &found.child(0).data().doubles[at];
    Face& face =
        faces.emplace_back(Face{numbers[0], {numbers[1], numbers[2], numbers[3], numbers[4]}});
    for (std::size_t i = 0; i < face.landmarks.size(); ++i)
      face.landmarks[i] = {numbers[5 + 2 * i], numbers[6 + 2 * i]};
  }
  return faces;
}

absl::StatusOr<LoadedModel> LoadFaceDetector(const ModelPackage& package) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const FaceDetector> detector, FaceDetector::Load(package));
  return RowByRow([detector](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const std::vector<Face> faces,
                     input.arguments.size() > 1 ? detector->FindAtEveryScale(*input.frames[row])
                                                : detector->Find(*input.frames[row]));
    return PackFaces(faces);
  });
}

absl::StatusOr<LoadedModel> LoadFaceRecognizer(const ModelPackage& package) {
  const auto& settings = std::get<FaceRecognizerSettings>(package.settings);
  ASSIGN_OR_RETURN(const FaceNetwork network,
                   FaceNetwork::Load(package.main_graph(), settings.crop, settings.dimensions));
  return RowByRow([network](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const auto embeddings,
                     network.Run(*input.frames[row], UnpackFaces(input.arguments[1], row)));
    Value::Vector units;
    for (const std::vector<float>& embedding : embeddings) {
      std::ranges::copy(Unit(embedding), std::back_inserter(units));
    }
    return units;
  });
}

absl::StatusOr<LoadedModel> LoadEmotionModel(const ModelPackage& package) {
  const auto settings = std::get<EmotionSettings>(package.settings);
  ASSIGN_OR_RETURN(const FaceNetwork network,
                   FaceNetwork::Load(package.main_graph(), settings.crop,
                                     static_cast<int>(settings.labels.size())));
  return RowByRow([network, settings](const CallInput& input,
                                      std::size_t row) -> absl::StatusOr<Value> {
    const std::vector<Face> faces = UnpackFaces(input.arguments[1], row);
    ASSIGN_OR_RETURN(const auto logits, network.Run(*input.frames[row], faces));
    std::vector<Detection> emotions;
    for (std::size_t i = 0; i < faces.size(); ++i) {
      const std::vector<float> scores = Scores(logits[i], settings.scoring);
      const auto best = std::ranges::max_element(scores);
      emotions.push_back({settings.labels[best - scores.begin()], *best, Clipped(faces[i].box)});
    }
    return Value(emotions);
  });
}

}  // namespace viva
