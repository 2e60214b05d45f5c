#pragma once

#include <unistd.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/batch.h"
#include "database/queries.h"
#include "database/row_spool.h"
#include "plan/box_origins.h"
#include "store/store.h"
#include "viva/result.h"

namespace viva {

// Of pixels or of sound, in one request.
inline constexpr std::int64_t kMaxDecodedBytes = std::int64_t{4} << 30;

struct internal::ResultData {
  // Null once it has closed, and in a forked process. Videos are then indexed again.
  std::shared_ptr<Store> OpenStore() const { return getpid() == process ? store.lock() : nullptr; }

  // For one request about the footage. `open` is what OpenStore gave, and must outlive it.
  Archive ArchiveWith(const std::shared_ptr<Store>& open, Network::Poll poll = {}) const {
    return {files ? std::make_shared<Files>(files, std::move(poll)) : nullptr,
            open ? &open->segments : nullptr};
  }

  void Attach(const Session& session);
  // Gives a result of MakeResult its database, so that its exports spare the inputs too.
  static absl::StatusOr<Result> Attached(const Session& session, absl::StatusOr<Result> result);

  QueryReport report;
  RowSpool rows;
  absl::TimeZone zone;

  std::optional<Query> asked;  // Of a SELECT, which can have a receipt; see Snapshot::dated.

  // For the footage.
  std::optional<Query> query;
  std::vector<BoxOrigin> box_origins;  // By column, or empty.
  std::filesystem::path database;
  std::shared_ptr<const Catalog> inputs;  // Names the files that no export may replace.
  std::weak_ptr<Engine> engine;
  pid_t process = getpid();
  std::shared_ptr<const Catalog> catalog;
  std::weak_ptr<Store> store;
  std::shared_ptr<FileManager> files;
  std::size_t threads = 1;
};

// For rows that may hold frames of `catalog`.
std::shared_ptr<internal::ResultData> NewResultData(const Session& session,
                                                    std::shared_ptr<const Catalog> catalog,
                                                    const Query& query);

// For a statement that only describes. Each row needs a conforming value for each column.
absl::StatusOr<Result> MakeResult(std::vector<Field> columns,
                                  const std::vector<std::vector<Value>>& rows,
                                  QueryReport report = {},
                                  absl::TimeZone zone = absl::UTCTimeZone());
// For one that changes rows.
absl::StatusOr<Result> CountResult(std::int64_t rows, QueryReport report);

// In arrow_export.cc.
void ExportStream(std::shared_ptr<const internal::ResultData> data, ArrowArrayStream* stream);

}  // namespace viva
