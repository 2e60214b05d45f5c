// PURGE of an ordinary table. A row goes from every version in which it passes the condition, and
// so does each earlier state of it, from before an UPDATE.

#include <algorithm>
#include <ranges>
#include <set>

#include "engine/edits.h"
#include "erasure/purge.h"
#include "plan/planner.h"

namespace viva {
namespace {

// The rows of `past`'s chunks that pass. If the condition does not fit it, as with an earlier table
// of other columns, then nothing tells which were meant, and all pass.
absl::StatusOr<RowsByChunk> PickPastRows(Session& session, const Catalog& catalog,
                                         const Table& past, QueryNode rows) {
  const std::shared_ptr<const Catalog> then = WithPastTable(catalog, past, rows);
  RowsByChunk found;
  absl::Status status = PickRows(session, then, past, rows, found).status();
  if (status.code() == kStopped || status.code() == kStorageError) return status;
  if (!status.ok()) {
    for (const RowChunk& chunk : past.chunks) found[chunk.id] = RowRange(0, chunk.size);
  }
  return found;
}

std::string KeyOfRow(const Batch& batch, std::size_t row) {
  std::string key;
  for (const Column& column : batch.columns) AppendKey(column, row, key);
  return key;
}

// Finds the picked rows and their earlier states, from the newest chunk to the oldest. An UPDATE
// keeps a chunk's place and its rows' positions, so those lead from a row to its earlier state.
// Rows that have moved are matched by their content.
absl::StatusOr<std::vector<Rows>> TraceRows(Erasure& erasure, const Table& table,
                                            const RowsByChunk& picked,
                                            absl::flat_hash_set<std::string>& contents,
                                            std::vector<Batch>& lost) {
  Rows order = RowRange(0, table.chunks.size());
  std::ranges::sort(order, std::greater(), [&](std::uint32_t i) { return table.chunks[i].id; });
  std::vector<Rows> to_erase(order.size());
  std::map<std::pair<std::int64_t, std::size_t>, std::set<std::uint32_t>> positions_by_place;
  for (const std::uint32_t i : order) {
    const RowChunk& chunk = table.chunks[i];
    const Rows& passing = picked.at(chunk.id);
    if (passing.empty() && contents.empty()) continue;
    RETURN_IF_ERROR(Sqlite::Interruptible::Poll());
    ASSIGN_OR_RETURN(const Batch batch, erasure.store.rows.ReadAll(table, chunk));
    const Rows positions = PositionsOf(chunk);
    std::set<std::uint32_t>& later = positions_by_place[{chunk.place, chunk.positions()}];
    Rows fresh;
    for (std::uint32_t row = 0; row < batch.size; ++row) {
      const bool passes = std::ranges::binary_search(passing, row);
      if (!passes && (erasure.IsPresent(chunk.id) ||
                      !(later.contains(positions[row]) || contents.contains(KeyOfRow(batch, row)))))
        continue;
      to_erase[i].push_back(row);
      later.insert(positions[row]);
      if (contents.insert(KeyOfRow(batch, row)).second) fresh.push_back(row);
    }
    if (!fresh.empty()) lost.push_back(batch.Take(fresh));
  }
  return to_erase;
}

bool IsNamedAs(const Table& table, const Table& other) {
  return !table.holds_video() && absl::EqualsIgnoreCase(table.name, other.name);
}

absl::Status EraseRowsOf(Erasure& erasure, const Table& table, const RowsByChunk& picked) {
  absl::flat_hash_set<std::string> contents;
  std::vector<Batch> lost;
  for (const Table& past : std::views::reverse(erasure.history())) {
    if (!IsNamedAs(past, table)) continue;
    ASSIGN_OR_RETURN(const std::vector<Rows> to_erase,
                     TraceRows(erasure, past, picked, contents, lost));
    if (!std::ranges::all_of(to_erase, &Rows::empty))
      RETURN_IF_ERROR(erasure.RemoveRows(past, to_erase));
  }
  if (lost.empty()) return absl::OkStatus();
  return erasure.EraseResultsOfValues(table, lost, [&](auto visit) -> absl::Status {
    for (RowChunk chunk : table.chunks) {
      HideRows(chunk, picked.at(chunk.id));
      ASSIGN_OR_RETURN(const Batch rest, erasure.store.rows.ReadAll(table, chunk));
      visit(rest);
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<Result> PurgeRows(Session& session, const QueryNode& rows) {
  while (true) {
    ASSIGN_OR_RETURN(const auto catalog, session.catalog());
    ASSIGN_OR_RETURN(const Table* table, FindTable(*catalog, {rows.from[0].table}));
    RowsByChunk picked;
    ASSIGN_OR_RETURN(const QueryReport report, PickRows(session, catalog, *table, rows, picked));
    ASSIGN_OR_RETURN(std::vector<Table> history, session.store().catalog.History());
    std::size_t chunks = 0;
    for (Table& past : history) {
      if (!IsNamedAs(past, *table)) continue;
      chunks += past.chunks.size();
      std::erase_if(past.chunks.Edit(),
                    [&](const RowChunk& chunk) { return picked.contains(chunk.id); });
      if (past.chunks.empty()) continue;
      ASSIGN_OR_RETURN(RowsByChunk more, PickPastRows(session, *catalog, past, rows));
      picked.merge(more);
    }

    // The table may have changed meanwhile.
    const absl::Status is_stale = absl::AlreadyExistsError("");
    Erasure erasure(session);
    const auto erase = [&] {
      const Table* now = FindNamed(erasure.catalog().tables, table->name);
      std::size_t chunks_now = 0;
      for (const Table& past : erasure.history())
        chunks_now += IsNamedAs(past, *table) ? past.chunks.size() : 0;
      const bool is_current =
          now && now->id == table->id && chunks_now == chunks &&
          std::ranges::equal(now->chunks, table->chunks, {}, &RowChunk::id, &RowChunk::id);
      return is_current ? EraseRowsOf(erasure, *now, picked) : is_stale;
    };
    absl::StatusOr<Result> result =
        erasure.Run("purge", Erasure::Scrub::kWholeFile, erase, {.stats = report.stats});
    if (result.status() != is_stale) return result;
  }
}

}  // namespace viva
