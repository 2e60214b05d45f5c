#pragma once

#include <unistd.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "core/batch.h"
#include "engine/queries.h"
#include "engine/row_spool.h"
#include "plan/box_origins.h"
#include "store/store.h"
#include "viva/result.h"

namespace viva {

// The most memory that one request may take for pixels or sound.
inline constexpr std::int64_t kMaxDecodedBytes = std::int64_t{4} << 30;

struct internal::ResultData {
  // Null once the database has closed, and in a forked process. Videos are then indexed again.
  std::shared_ptr<Store> OpenStore() const { return getpid() == process ? store.lock() : nullptr; }

  // A VideoSource for one request. `open` is what OpenStore gave, and must outlive it.
  VideoSource VideoSourceWith(const std::shared_ptr<Store>& open, Network::Poll poll = {}) const {
    return {files ? std::make_shared<Files>(files, std::move(poll)) : nullptr,
            open ? &open->segments : nullptr};
  }

  void Attach(const Session& session);
  // Ties a result of MakeResult to its database, so that exports do not overwrite the inputs.
  static void Attach(const Session& session, const Result& result);

  QueryReport report;
  RowSpool rows;
  absl::TimeZone zone;

  std::optional<Query> asked;  // Of a SELECT, which can have a receipt; see Snapshot::dated.

  // The remaining members serve Footage, and the decoding of frames and sound.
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

// An empty result, for rows that may hold frames of `catalog`.
std::shared_ptr<internal::ResultData> NewResultData(const Session& session,
                                                    std::shared_ptr<const Catalog> catalog,
                                                    const Query& query);

// The result of a statement that lists rows. Each row needs a conforming value for each column.
absl::StatusOr<Result> MakeResult(std::vector<Field> columns,
                                  const std::vector<std::vector<Value>>& rows,
                                  QueryReport report = {},
                                  absl::TimeZone zone = absl::UTCTimeZone());
// The result of a statement that changes rows.
absl::StatusOr<Result> CountResult(std::int64_t rows, QueryReport report);

}  // namespace viva
