#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/batch.h"
#include "store/catalog.h"
#include "store/packed_chunk.h"
#include "store/sqlite.h"

namespace viva {

// Some rows of an ordinary table, ready to be stored.
struct PackedRows {
  // The batch must have rows, and no hollow column.
  explicit PackedRows(const Batch& rows);

  RowChunk chunk;  // Its id and place are the caller's to set.
  std::vector<PackedChunk> columns;
};

// The rows of ordinary tables, in chunks that never change and are known by their content. Which
// chunks make up a table is the catalog's to say. Thread-safe.
class RowStore {
 public:
  struct Found {
    std::optional<Column> values;  // None if the reader has no use for what its zone map shows.
    std::size_t bytes = 0;         // Read from the file.
  };

  explicit RowStore(Sqlite& db) : db_(db) {}

  // Call it within the catalog's change that names the chunk.
  absl::Status Put(const PackedRows& rows);

  absl::StatusOr<Found> Read(const Table& table, const RowChunk& chunk, std::size_t field,
                             const Wanted& wanted);
  absl::StatusOr<Batch> ReadAll(const Table& table, const RowChunk& chunk);

 private:
  Sqlite& db_;
};

}  // namespace viva
