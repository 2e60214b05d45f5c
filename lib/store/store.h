#pragma once

#include <memory>
#include <utility>

#include "store/catalog_store.h"
#include "store/claims.h"
#include "store/result_cache.h"
#include "store/row_store.h"
#include "store/segment_store.h"
#include "store/side_files.h"
#include "store/sqlite.h"
#include "store/statistics_store.h"
#include "store/transcript_store.h"

namespace viva {

// The parts of an open database file; see OpenDatabaseFile.
struct Store {
  Store(std::shared_ptr<Sqlite> opened, std::shared_ptr<SideFiles> beside,
        ResultCache::Mode mode = ResultCache::Mode::kKept)
      : file(std::move(opened)),
        side_files(std::move(beside)),
        catalog(*file, side_files->home()),
        segments(*file),
        results(*file, mode),
        rows(*file),
        transcripts(*file),
        statistics(*file) {}

  std::shared_ptr<Sqlite> file;
  std::shared_ptr<SideFiles> side_files;
  CatalogStore catalog;
  SegmentStore segments;
  ResultCache results;
  RowStore rows;
  TranscriptStore transcripts;
  Claims claims;
  StatisticsStore statistics;
};

}  // namespace viva
