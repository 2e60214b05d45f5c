#pragma once

#include "core/registry.h"
#include "functions/models/models.h"

namespace viva {

// similarity(a, b [, exact => true]), cluster(a, threshold) and nearest_label(a, table, ...). Each
// takes a VECTOR, or an IMAGE or TEXT for its embedding. Also face_embedding. Call it last: it
// keeps any of users' functions that have these names, and uses theirs if it is called embedding.
void AddSimilarity(ModelContext context, Registry& registry);

// The operand as a VECTOR: itself, or the embedding of an image, a sentence or an example.
absl::StatusOr<ExprPtr> VectorOf(const ExprPtr& operand, const ModelContext& context);

// Defined in nearest_label.cc.
absl::StatusOr<ExprPtr> BindNearestLabel(CallSite site, const ModelContext& context);

}  // namespace viva
