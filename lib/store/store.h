#pragma once

#include <memory>
#include <utility>

#include "store/catalog_store.h"
#include "store/claims.h"
#include "store/result_cache.h"
#include "store/row_store.h"
#include "store/segment_store.h"
#include "store/sqlite.h"
#include "store/statistics_store.h"
#include "store/transcript_store.h"

namespace viva {

// The parts of an open database file; see OpenDatabaseFile.
struct Store {
  explicit Store(std::shared_ptr<Sqlite> opened, ResultCache::Mode mode = ResultCache::Mode::kKept)
      : file(std::move(opened)),
        catalog(*file),
        segments(*file),
        results(*file, mode),
        rows(*file),
        transcripts(*file),
        statistics(*file) {}

  std::shared_ptr<Sqlite> file;
  CatalogStore catalog;
  SegmentStore segments;
  ResultCache results;
  RowStore rows;
  TranscriptStore transcripts;
  Claims claims;
  StatisticsStore statistics;
};

}  // namespace viva
