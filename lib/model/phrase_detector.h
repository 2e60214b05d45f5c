#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/frame.h"
#include "core/gpu.h"
#include "core/mutex.h"
#include "model/image_model.h"
#include "model/manifest.h"
#include "model/tokenizers/clip_tokenizer.h"

// The two halves of a detector that is told in words what to look for, such as OWL-ViT.
// docs/find.md describes its package.

namespace viva {

manifest::TaskFields ReadPhraseDetectorManifest(const manifest::Json& json);

// The image half. Thread-safe.
class PatchEncoder {
 public:
  static absl::StatusOr<PatchEncoder> Load(const ModelPackage& package, const Gpus& gpus);

  const Preprocessing& preprocessing() const { return preprocessing_; }
  // The bytes that Patches reads.
  absl::StatusOr<std::string> Encode(const Frame& frame) const;

 private:
  ImageModel model_;
  Preprocessing preprocessing_;
  int dimensions_ = 0;
};

// The text half. It remembers the phrases that it has embedded. Thread-safe.
class PhraseEncoder {
 public:
  // The graph is loaded for the first phrase, since a search by a picture has no use for it.
  static absl::StatusOr<std::shared_ptr<PhraseEncoder>> Load(const ModelPackage& package);

  PhraseEncoder(ClipTokenizer tokenizer, GraphFile file, int dimensions);

  // A unit vector. A bare noun is given an article, and what lies past the model's length of tokens
  // is ignored.
  absl::StatusOr<std::vector<float>> Encode(std::string_view phrase);

 private:
  const ClipTokenizer tokenizer_;
  const GraphFile file_;
  const int dimensions_;
  Mutex mutex_;  // It is held while the graph runs, so that threads do not embed the same phrase.
  GraphPtr graph_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::vector<int>, std::vector<float>> by_tokens_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
