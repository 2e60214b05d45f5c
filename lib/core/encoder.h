#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/frame.h"

namespace viva {

// What a model's encoder made of one picture.
using Intermediate = std::shared_ptr<const std::string>;

// The costly half of a model that also takes words: from a picture to bytes that only the model's
// functions read. Thread-safe.
class Encoder {
 public:
  Encoder(std::string version, bool on_gpu) : version_(std::move(version)), on_gpu_(on_gpu) {}
  virtual ~Encoder() = default;

  // The model's version, which its intermediates are stored under.
  const std::string& version() const { return version_; }
  bool on_gpu() const { return on_gpu_; }

  virtual bool is_loaded() const = 0;
  // Loads the encoder, if that has not been done. Encode also calls this.
  virtual absl::Status Prepare() = 0;
  virtual absl::StatusOr<std::string> Encode(const Frame& frame) = 0;

 private:
  const std::string version_;
  const bool on_gpu_;
};

}  // namespace viva
