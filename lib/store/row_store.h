#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/batch.h"
#include "store/catalog.h"
#include "store/packed_chunk.h"
#include "store/sqlite.h"

namespace viva {

// The values of one column, ready to be stored.
struct PackedValues {
  // The column must not be pruned.
  explicit PackedValues(const Column& values);

  PackedChunk packed;
  std::string digest;
};

// Some rows of an ordinary table, ready to be stored.
struct PackedRows {
  // The batch must have rows.
  explicit PackedRows(const Batch& rows);

  std::int64_t size;
  std::vector<PackedValues> columns;
};

// The position of each of the chunk's rows.
Rows PositionsOf(const RowChunk& chunk);

// The values of ordinary tables, in columns that never change and are known by their content. Which
// of them make up a table is the catalog's to say. All that writes belongs within the catalog's
// change that names what it wrote. Thread-safe.
class RowStore {
 public:
  struct Found {
    std::optional<Column> values;  // None if the reader has no use for what its zone map shows.
    std::size_t bytes = 0;         // Read from the file.
  };

  explicit RowStore(Sqlite& db) : db_(db) {}

  // The chunk's place is the caller's to set.
  absl::StatusOr<RowChunk> Put(const PackedRows& rows);
  // These two change `chunk`, and store little more than the change. `rows` are in order.
  absl::Status Update(const Table& table, RowChunk& chunk, std::size_t field, const Rows& rows,
                      const Column& values);
  absl::Status Delete(const Table& table, RowChunk& chunk, const Rows& rows);
  // Leaves the chunks naming only stored values that one of them shows.
  absl::Status DropHidden(const Table& table, std::span<RowChunk> chunks);

  absl::StatusOr<Found> Read(const Table& table, const RowChunk& chunk, std::size_t field,
                             const Wanted& wanted);
  absl::StatusOr<Batch> ReadAll(const Table& table, const RowChunk& chunk);

 private:
  absl::StatusOr<std::string> PutValues(const PackedValues& values, std::size_t field);
  absl::StatusOr<Found> ReadValues(const Table& table, const std::string& digest, std::size_t field,
                                   std::size_t size, const Wanted& wanted = {});

  Sqlite& db_;
};

// Marks rows as deleted, and stores nothing. `rows` are in order.
void HideRows(RowChunk& chunk, const Rows& rows);

}  // namespace viva
