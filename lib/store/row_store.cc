#include "store/row_store.h"

#include <algorithm>
#include <map>

#include "core/column_builder.h"
#include "core/digest.h"
#include "core/status.h"

namespace viva {
namespace {

// Each edit stores the chunk's earlier ones again, until there are so many that the chunk is
// rewritten. For a full chunk, this is about where the sum of both costs is least.
constexpr std::size_t kMostEdits = 180;

Rows MergeRows(const Rows& a, const Rows& b) {
  Rows both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

Rows PositionsAt(const RowChunk& chunk, const Rows& rows) {
  const Rows all = PositionsOf(chunk);
  Rows positions;
  for (const std::uint32_t row : rows) positions.push_back(all[row]);
  return positions;
}

// The values at the `wanted` positions: those of `top`, which lie at `top_positions`, and for the
// rest those of `bottom`, which lie at `bottom_positions`.
Column Overlay(const Column& bottom, const Rows& bottom_positions, const Column& top,
               const Rows& top_positions, const Rows& wanted) {
  Rows sources;
  auto below = bottom_positions.begin();
  auto above = top_positions.begin();
  for (const std::uint32_t position : wanted) {
    while (below != bottom_positions.end() && *below < position) ++below;
    while (above != top_positions.end() && *above < position) ++above;
    const bool is_above = above != top_positions.end() && *above == position;
    sources.push_back(is_above ? bottom.size() + (above - top_positions.begin())
                               : below - bottom_positions.begin());
  }
  ColumnBuilder both(bottom.type());
  both.Append(bottom);
  both.Append(top);
  return std::move(both).Finish().Take(sources);
}

}  // namespace

PackedValues::PackedValues(const Column& values) : packed(PackedChunk::Of(values, "")) {
  Hasher hasher;
  hasher.Add(static_cast<std::int64_t>(values.size())).Add(values.type().ToString());
  for (const std::string& part : packed.parts) hasher.Add(part);
  digest = hasher.FinishHex();
}

PackedRows::PackedRows(const Batch& rows)
    : size(static_cast<std::int64_t>(rows.size)),
      columns(rows.columns.begin(), rows.columns.end()) {}

Rows PositionsOf(const RowChunk& chunk) {
  Rows positions;
  std::ranges::set_difference(RowRange(0, chunk.positions()), chunk.deleted,
                              std::back_inserter(positions));
  return positions;
}

void HideRows(RowChunk& chunk, const Rows& rows) {
  chunk.deleted = MergeRows(chunk.deleted, PositionsAt(chunk, rows));
  chunk.size -= std::ssize(rows);
}

absl::StatusOr<std::string> RowStore::PutValues(const PackedValues& values, std::size_t field) {
  const PackedChunk& packed = values.packed;
  RETURN_IF_ERROR(db_.Run("INSERT OR REPLACE INTO table_chunks VALUES (?, ?, ?, ?, ?, ?)",
                          {values.digest, static_cast<std::int64_t>(field), Blob{packed.head},
                           Blob{packed.parts[0]}, Blob{packed.parts[1]}, Blob{packed.parts[2]}}));
  return values.digest;
}

absl::StatusOr<RowChunk> RowStore::Put(const PackedRows& rows) {
  RowChunk chunk{.size = rows.size};
  for (const PackedValues& values : rows.columns) {
    ASSIGN_OR_RETURN(std::string digest, PutValues(values, chunk.columns.size()));
    chunk.columns.push_back({std::move(digest)});
  }
  return chunk;
}

absl::Status RowStore::Update(const Table& table, RowChunk& chunk, std::size_t field,
                              const Rows& rows, const Column& values) {
  RowChunk::StoredColumn& column = chunk.columns[field];
  const Rows positions = PositionsAt(chunk, rows);
  const Rows patched = MergeRows(column.patched, positions);
  ASSIGN_OR_RETURN(const Found earlier,
                   ReadValues(table, column.patch, field, column.patched.size()));
  const Column patch = Overlay(earlier.values.value(), column.patched, values, positions, patched);
  if (patched.size() <= kMostEdits && 2 * patched.size() < chunk.positions()) {
    ASSIGN_OR_RETURN(column.patch, PutValues(PackedValues(patch), field));
    column.patched = patched;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Found stored, ReadValues(table, column.digest, field, chunk.positions()));
  const Rows all = RowRange(0, chunk.positions());
  ASSIGN_OR_RETURN(
      std::string digest,
      PutValues(PackedValues(Overlay(stored.values.value(), all, patch, patched, all)), field));
  column = {std::move(digest)};
  return absl::OkStatus();
}

absl::Status RowStore::Delete(const Table& table, RowChunk& chunk, const Rows& rows) {
  HideRows(chunk, rows);
  if (chunk.size == 0 || chunk.deleted.size() <= kMostEdits) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Batch rest, ReadAll(table, chunk));
  ASSIGN_OR_RETURN(RowChunk rewritten, Put(PackedRows(rest)));
  chunk.columns = std::move(rewritten.columns);
  chunk.deleted.clear();
  return absl::OkStatus();
}

absl::Status RowStore::DropHidden(const Table& table, std::span<RowChunk> chunks) {
  struct Use {
    std::vector<bool> is_shown;
    std::vector<std::string*> digests;
  };
  std::map<std::pair<std::string, std::size_t>, Use> uses;  // By digest and field.
  const auto use = [&](std::string& digest, std::size_t field, std::size_t size) -> auto& {
    Use& found = uses[{digest, field}];
    found.digests.push_back(&digest);
    found.is_shown.resize(size);
    return found.is_shown;
  };
  for (RowChunk& chunk : chunks) {
    const Rows positions = PositionsOf(chunk);
    for (std::size_t field = 0; field < chunk.columns.size(); ++field) {
      auto& [digest, patched, patch] = chunk.columns[field];
      std::vector<bool>& stored = use(digest, field, chunk.positions());
      std::vector<bool>& updated = use(patch, field, patched.size());
      for (const std::uint32_t position : positions) {
        const auto at = std::ranges::lower_bound(patched, position);
        const bool is_patched = at != patched.end() && *at == position;
        if (is_patched) updated[at - patched.begin()] = true;
        if (!is_patched) stored[position] = true;
      }
    }
  }
  for (const auto& [key, found] : uses) {
    if (std::ranges::count(found.is_shown, false) == 0) continue;
    const auto& [digest, field] = key;
    ASSIGN_OR_RETURN(const Found stored, ReadValues(table, digest, field, found.is_shown.size()));
    // Value by value, so that its dictionary holds nothing of the others.
    ColumnBuilder rest(table.fields[field].type);
    for (std::size_t i = 0; i < found.is_shown.size(); ++i)
      rest.Append(found.is_shown[i] ? stored.values.value().Get(i) : Value());
    ASSIGN_OR_RETURN(const std::string kept,
                     PutValues(PackedValues(std::move(rest).Finish()), field));
    for (std::string* named : found.digests) *named = kept;
  }
  return absl::OkStatus();
}

absl::StatusOr<RowStore::Found> RowStore::ReadValues(const Table& table, const std::string& digest,
                                                     std::size_t field, std::size_t size,
                                                     const Wanted& wanted) {
  const Field& column = table.fields[field];
  if (size == 0) return Found{ColumnBuilder(column.type).Finish()};
  ASSIGN_OR_RETURN(
      const PackedChunk packed,
      PackedChunk::Read(db_, "table_chunks WHERE digest = ? AND field = ?",
                        {digest, static_cast<std::int64_t>(field)}, column.type, wanted));
  Found found{.bytes = packed.bytes_read};
  if (packed.detail) found.values = UnpackColumn(packed.parts, column.type, size, *packed.detail);
  if (packed.head.empty() || (packed.detail && !found.values)) {
    return StorageError(db_.name(), " is damaged: some values of ", table.name, ".", column.name,
                        " cannot be read");
  }
  return found;
}

absl::StatusOr<RowStore::Found> RowStore::Read(const Table& table, const RowChunk& chunk,
                                               std::size_t field, const Wanted& wanted) {
  const auto& [digest, patched, patch] = chunk.columns[field];
  if (patched.empty()) {
    ASSIGN_OR_RETURN(Found found, ReadValues(table, digest, field, chunk.positions(), wanted));
    if (found.values && !chunk.deleted.empty())
      found.values = found.values->Take(PositionsOf(chunk));
    return found;
  }
  // The zone map knows nothing of the patch.
  ASSIGN_OR_RETURN(const Found stored, ReadValues(table, digest, field, chunk.positions()));
  ASSIGN_OR_RETURN(const Found updated, ReadValues(table, patch, field, patched.size()));
  return Found{Overlay(stored.values.value(), RowRange(0, chunk.positions()),
                       updated.values.value(), patched, PositionsOf(chunk)),
               stored.bytes + updated.bytes};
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
