#include "store/row_store.h"

#include "absl/strings/escaping.h"
#include "core/digest.h"
#include "core/status.h"

namespace viva {

using Blob = Sqlite::Blob;

PackedRows::PackedRows(const Batch& rows) : chunk{.size = static_cast<std::int64_t>(rows.size)} {
  Hasher hasher;
  hasher.Add(chunk.size);
  for (const Column& column : rows.columns) {
    hasher.Add(column.type().ToString());
    for (const std::string& part : columns.emplace_back(PackedChunk::Of(column, "")).parts)
      hasher.Add(part);
  }
  chunk.digest = absl::BytesToHexString(hasher.Finish());
}

absl::Status RowStore::Put(const PackedRows& rows) {
  std::int64_t field = 0;
  for (const PackedChunk& column : rows.columns) {
    RETURN_IF_ERROR(db_.Run("INSERT OR REPLACE INTO table_chunks VALUES (?, ?, ?, ?, ?, ?)",
                            {rows.chunk.digest, field++, Blob{column.head}, Blob{column.parts[0]},
                             Blob{column.parts[1]}, Blob{column.parts[2]}}));
  }
  return absl::OkStatus();
}

absl::StatusOr<RowStore::Found> RowStore::Read(const Table& table, const RowChunk& chunk,
                                               std::size_t field, const Wanted& wanted) {
  const Field& column = table.fields[field];
  ASSIGN_OR_RETURN(
      const PackedChunk packed,
      PackedChunk::Read(db_, "table_chunks WHERE digest = ? AND field = ?",
                        {chunk.digest, static_cast<std::int64_t>(field)}, column.type, wanted));
  Found found{.bytes = packed.bytes_read};
  if (packed.detail)
    found.values = UnpackColumn(packed.parts, column.type, chunk.size, *packed.detail);
  if (packed.head.empty() || (packed.detail && !found.values)) {
    return StorageError(db_.name(), " is damaged: some values of ", table.name, ".", column.name,
                        " cannot be read");
  }
  return found;
}

absl::StatusOr<Batch> RowStore::ReadAll(const Table& table, const RowChunk& chunk) {
  Batch rows{static_cast<std::size_t>(chunk.size)};
  for (std::size_t field = 0; field < table.fields.size(); ++field) {
    ASSIGN_OR_RETURN(const Found found, Read(table, chunk, field, {}));
    rows.columns.push_back(found.values.value_or(Column()));
  }
  return rows;
}

}  // namespace viva
