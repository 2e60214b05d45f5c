#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/preprocess.h"

// This header, and what implements it, need nothing but LibTorch and CUDA, so that `make gpu-check`
// builds where there is nothing else. Without Abseil they report errors by throwing.

namespace viva {

// How a graph's logits become scores.
enum class Scoring : std::uint8_t {
  kSoftmax,  // A detector's last class then means "no object".
  kSigmoid,
};

// What a graph's outputs mean; docs/models.md gives their shapes.
struct Readout {
  enum class Kind : std::uint8_t { kClasses, kObjects, kVector };

  Kind kind = Kind::kClasses;
  Scoring scoring = Scoring::kSoftmax;
  int width = 0;  // How many labels there are, or the vector's dimensions.
};

struct Candidate {
  int label = 0;
  float score = 0;
  Box box;  // Of an object, in fractions of the model's input.
};

// What a model makes of one picture: candidates, best first, or a vector.
struct Reading {
  std::vector<Candidate> candidates;
  std::vector<float> vector;
};

// Takes pictures through preprocessing, a graph and its readout, all on one device. Thread-safe.
class ImageRunner {
 public:
  struct Spec {
    std::filesystem::path graph;
    Preprocessing preprocessing;
    Readout readout;
    std::string
        compiled_for;  // Of AOTInductor's code, which is for the CPU. Empty for TorchScript.
  };

  virtual ~ImageRunner() = default;

  // The pictures, at least one, must have the same Preprocessing::InputSize.
  virtual std::vector<Reading> Run(std::span<const Picture> pictures) = 0;
};

// It works on the calling thread.
std::unique_ptr<ImageRunner> LoadOnCpu(const ImageRunner::Spec& spec);

}  // namespace viva
