#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"
#include "store/catalog_store.h"

namespace viva {

struct StartOptions {
  absl::TimeZone zone;                     // That of times with no offset.
  bool were_just_recorded = false;         // As in IngestFiles.
  absl::flat_hash_set<std::string> dated;  // The sources that are being given a `recorded_at`.
};

// Sets `start` and `start_source` of videos that are about to go into the table. It also stores
// anew those of the table's videos that turn out to be later chapters of the same recordings,
// except the ones whose files are `gone`. Returns warnings.
std::vector<std::string> SettleStarts(std::span<Video* const> ingested, const Table& table,
                                      const absl::flat_hash_set<std::string>& gone,
                                      const StartOptions& options, CatalogEdit& edit);

// Gives a video whose file has no time the start that it had, as from a name that it has lost.
void KeepStart(const Video& old, Video& video);

}  // namespace viva
