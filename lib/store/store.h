#pragma once

#include <memory>
#include <utility>

#include "store/catalog_store.h"
#include "store/claims.h"
#include "store/intermediate_cache.h"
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
        ResultCache::Mode mode = ResultCache::Mode::kKept, std::int64_t intermediate_bytes = 0)
      : file(std::move(opened)),
        side_files(std::move(beside)),
        catalog(*file, side_files->home()),
        segments(*file),
        intermediates(*side_files, AccessFor(*file, mode), intermediate_bytes),
        results(*file, mode, intermediates),
        rows(*file),
        transcripts(*file),
        statistics(*file) {}

  std::shared_ptr<Sqlite> file;
  std::shared_ptr<SideFiles> side_files;
  CatalogStore catalog;
  SegmentStore segments;
  IntermediateCache intermediates;
  ResultCache results;
  RowStore rows;
  TranscriptStore transcripts;
  Claims claims;
  StatisticsStore statistics;

 private:
  static IntermediateCache::Access AccessFor(const Sqlite& file, ResultCache::Mode mode) {
    using enum IntermediateCache::Access;
    if (mode == ResultCache::Mode::kBlank) return kNone;
    return mode == ResultCache::Mode::kKept && !file.read_only() ? kWrite : kRead;
  }
};

}  // namespace viva
