#pragma once

#include <string_view>

#include "functions/models/models.h"

// embedding(image or text): a unit VECTOR from one of a model's two encoders.

namespace viva {

inline constexpr std::string_view kEmbedding = "embedding";

// A call of the model's image encoder or text encoder, as the type of `input` says.
absl::StatusOr<ExprPtr> Encode(const ModelEntry& model, const ExprPtr& input,
                               const ModelContext& context);

}  // namespace viva
