#pragma once

#include "core/registry.h"
#include "functions/models.h"

namespace viva {

// similarity(a, b [, exact => true]), cluster(a, threshold) and nearest_label(a, table, ...). Each
// takes a VECTOR, or an IMAGE or TEXT for its embedding. Also face_embedding. Call it last: it
// keeps any of users' functions that have these names, and uses theirs if it is called embedding.
void AddSimilarity(ModelContext context, Registry& registry);

// For the files of the last two.
absl::StatusOr<TermPtr> VectorOf(const TermPtr& operand, const ModelContext& context);
absl::StatusOr<TermPtr> BindCluster(const CallSite& site, const ModelContext& context);
absl::StatusOr<TermPtr> BindNearestLabel(CallSite site, const ModelContext& context);

}  // namespace viva
