#pragma once

#include <optional>

#include "model/package.h"
#include "store/catalog.h"

// How a detector's cached results are read unless a call says otherwise. None of this is part of
// the model's version.

namespace viva {

// For a model that is being recorded. None unless it is a detector.
std::optional<DetectorDefaults> DetectorDefaultsOf(const ModelPackage& package);

// Whether the entry is a detector's of format 1, which has no defaults.
bool LacksDetectorDefaults(const ModelEntry& model);

// For such an entry. They come from the package if it is on disk, and else from the source's name.
DetectorDefaults InferDetectorDefaults(const ModelEntry& model);

// The defaults that hold in a version of the catalog. There are none in a version of format 1,
// whose results are read as they were then: from the manifest's threshold, and unchanged.
std::optional<DetectorDefaults> DetectorDefaultsIn(const Catalog& catalog, const ModelEntry& model);

// Whether the source's name is that of a family whose checkpoints have PASCAL VOC's spellings.
bool IsNamedLikeRtDetr(const ModelEntry& model);

}  // namespace viva
