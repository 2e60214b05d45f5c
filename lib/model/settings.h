#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/image_runner.h"

// The tasks that a model may have, and what its manifest says for each.

namespace viva {

inline constexpr std::string_view kDetectionTask = "detection";
inline constexpr std::string_view kClassificationTask = "classification";
inline constexpr std::string_view kFaceDetectionTask = "face_detection";
inline constexpr std::string_view kFaceRecognitionTask = "face_recognition";
inline constexpr std::string_view kEmotionTask = "emotion";
inline constexpr std::string_view kSpeechTask = "speech";
inline constexpr std::string_view kEmbeddingTask = "embedding";
inline constexpr std::string_view kTextDetectionTask = "text_detection";
inline constexpr std::string_view kTextRecognitionTask = "text_recognition";

// Of a detector, a classifier or an embedding.
struct ImageSettings {
  Preprocessing preprocessing;
  Readout readout;
  std::vector<std::string> labels;
};

// Of a model in one file, which is a YOLO or a classifier; see model_file.h.
struct ModelFileSettings {
  bool detects = false;
  std::vector<std::string> labels;
  Size size;
  bool channels_last = false;  // As Keras has its input.

  // Of a YOLO.
  double max_overlap = 0;   // Of two boxes with one label, as intersection over union.
  bool has_extras = false;  // Masks or key points follow each box.

  // Of a classifier.
  Preprocessing preprocessing;
  std::optional<bool> gives_scores;  // And not logits. If unsaid, it does where they add up to 1.
  Scoring scoring = Scoring::kSoftmax;
};

struct FaceDetectorSettings {
  int max_long_side = 0;   // A larger frame is shrunk to it.
  double max_overlap = 0;  // Of two faces, as intersection over union.
};

// The x and y of the eyes, the tip of the nose and the corners of the mouth. Of each pair, the one
// on the left of an upright picture comes first.
using Landmarks = std::array<std::array<double, 2>, 5>;

// How a face becomes a model's input.
struct FaceCrop {
  Size size;
  // Either the face is turned and scaled to bring its landmarks near these pixels, or the crop is
  // centred on its box, and `box_scale` times as wide as the box's long side.
  std::optional<Landmarks> landmarks;
  double box_scale = 1;
  std::array<float, 3> mean = {0, 0, 0};  // Of RGB from 0 to 1.
  std::array<float, 3> deviation = {1, 1, 1};
};

struct FaceRecognizerSettings {
  FaceCrop crop;
  int dimensions = 0;
};

struct EmotionSettings {
  FaceCrop crop;
  Scoring scoring = Scoring::kSoftmax;
  std::vector<std::string> labels;
};

struct TextFinderSettings {
  int max_long_side = 0;       // A larger frame is shrunk to it.
  double pixel_threshold = 0;  // The least chance of a pixel that counts as text.
  double growth = 0;           // A region's margin, in units of its area over its perimeter.
};

struct TextReaderSettings {
  int height = 0;
  int min_width = 0;
  std::vector<std::string> characters;  // Of the classes from 1 on.
};

// Of a Whisper. The tokens of text lie below `end`, and those of times from `first_time` on.
struct SpeechSettings {
  int mel_bands = 0;
  int max_tokens = 0;  // In one pass.
  int token_count = 0;
  int start = 0;
  int end = 0;
  int no_speech = 0;
  int first_time = 0;
  std::vector<int> never;
  std::vector<int>
      languages;  // None for a model of one language, which has no `transcribe` either.
  int transcribe = 0;
};

using TaskSettings =
    std::variant<ImageSettings, FaceDetectorSettings, FaceRecognizerSettings, EmotionSettings,
                 SpeechSettings, TextFinderSettings, TextReaderSettings, ModelFileSettings>;

}  // namespace viva
