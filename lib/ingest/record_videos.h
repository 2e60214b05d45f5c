#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "engine/session.h"
#include "ingest/ingested_file.h"

// The steps of an ingest that change the catalog.

namespace viva {

// The table's videos that may have moved, since a new file has their content and theirs is gone.
// This may wait for a server, so it is called before the change, which blocks all other writers.
absl::flat_hash_set<std::string> FindGone(const Table* table,
                                          const std::vector<IngestedFile>& files, Files& all);

// Brings the table in line with the files that were read, and reports what became of each.
absl::Status RecordVideos(Session& session, const Table& table,
                          const std::vector<IngestedFile>& files,
                          const absl::flat_hash_set<std::string>& gone_sources, CatalogEdit& edit,
                          IngestReport& report);

// Makes `columns` the ones that each ingest into the table materialises.
absl::Status RecordIngestColumns(Session& session, const Catalog& catalog, const Table& table,
                                 const std::vector<IngestedFile>& files,
                                 const std::vector<Item>& columns, CatalogEdit& edit);

}  // namespace viva
