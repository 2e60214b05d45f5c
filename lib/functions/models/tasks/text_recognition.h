#pragma once

#include <string_view>
#include <vector>

#include "functions/models/models.h"
#include "vision/text_reader.h"

namespace viva {

// The built-ins whose models find text, and read it.
inline constexpr std::string_view kTextDetection = "text_detection";
inline constexpr std::string_view kOcr = "ocr";

absl::StatusOr<TextReader> TextReaderOf(const ModelPackage& package);

// The regions in a result of the model that finds text.
std::vector<TextRegion> RegionsIn(const Value& corners);

// `name(image [, min_score => x])`: a call of the model that finds text, and one of the model that
// reads it. `model` is either, and the other is the one that serves its built-in.
absl::StatusOr<ExprPtr> BindOcr(const ModelEntry& model, CallSite site,
                                const ModelContext& context);

}  // namespace viva
