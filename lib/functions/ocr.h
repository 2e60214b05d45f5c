#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "functions/models.h"

// ocr: a macro over two cached steps, one that finds text and one that reads it.

namespace viva {

// The built-ins whose models do each.
inline constexpr std::string_view kTextDetection = "text_detection";
inline constexpr std::string_view kOcr = "ocr";

// (image) -> VECTOR: the corners of each TextRegion.
absl::StatusOr<LoadedModel> LoadTextFinder(const ModelPackage& package);
// (image, regions) -> DETECTIONS
absl::StatusOr<LoadedModel> LoadTextReader(const ModelPackage& package);

// `name(image [, min_score => x])`. The model does either step, and the database's own the other.
absl::StatusOr<TermPtr> BindOcr(const ModelEntry& model, CallSite site,
                                const ModelContext& context);

}  // namespace viva
