#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "functions/models.h"

// embedding(image or text): a unit VECTOR from one of a model's two encoders.

namespace viva {

inline constexpr std::string_view kEmbedding = "embedding";

// (image) -> VECTOR
absl::StatusOr<LoadedModel> LoadImageEncoder(const ModelPackage& package, const Gpus& gpus);

// `name(image or text)`. That of an example is a constant.
absl::StatusOr<TermPtr> BindEmbedding(const ModelEntry& model, CallSite site,
                                      const ModelContext& context);

// The call of the encoder for the input, which is an IMAGE or TEXT.
absl::StatusOr<TermPtr> Encode(const ModelEntry& model, const TermPtr& input,
                               const ModelContext& context);

}  // namespace viva
