#include "engine/detector_upgrade.h"

#include <algorithm>

#include "core/status.h"
#include "functions/models/detector_defaults.h"
#include "store/entry.h"

namespace viva {

absl::Status UpgradeDetectors(Store& store) {
  // These two tests spare most openings the reading of the catalog, and the lock for writing.
  ASSIGN_OR_RETURN(const std::vector<ModelEntry> ever, store.catalog.EveryModel());
  if (std::ranges::none_of(ever, LacksDetectorDefaults)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto before, store.catalog.Newest());
  if (std::ranges::none_of(before->models, LacksDetectorDefaults)) return absl::OkStatus();
  return store.catalog.Change("upgrade detectors", [](const Catalog& newest, CatalogEdit& edit) {
    for (ModelEntry model : newest.models) {
      if (!LacksDetectorDefaults(model)) continue;
      DetectorDefaults defaults = InferDetectorDefaults(model);
      defaults.since = newest.version + 1;
      model.detector = defaults;
      edit.Put(ToEntry(model));
    }
    return absl::OkStatus();
  });
}

}  // namespace viva
