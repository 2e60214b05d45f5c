#include "store/packed_chunk.h"

#include <array>
#include <utility>

#include "core/status.h"
#include "core/zone_map.h"

namespace viva {

PackedChunk PackedChunk::Of(const Column& values, std::string_view preface) {
  std::string head;
  PutText(head, preface);
  PutColumn(ZoneMapOf(values), head);
  return {Seal(std::move(head)), PackColumn(values)};
}

absl::StatusOr<PackedChunk> PackedChunk::Read(Sqlite& db, std::string_view where,
                                              Sqlite::Arguments arguments, const Type& type,
                                              const Wanted& wanted) {
  // SQLite reads a row's pages only up to the last column that is selected.
  constexpr auto kColumns = std::to_array<std::string_view>(
      {"head", "head, data", "head, data, scores", "head, data, scores, boxes"});
  PackedChunk chunk;
  const auto select = [&](std::size_t parts) {
    const auto read = [&](const Sqlite::Row& row) {
      for (int i = 0; std::cmp_less_equal(i, parts); ++i) {
        std::string& blob = i == 0 ? chunk.head : chunk.parts.at(i - 1);
        blob = row.Bytes(i);
        chunk.bytes_read += blob.size();
      }
    };
    return db.Query(absl::StrCat("SELECT ", kColumns.at(parts), " FROM ", where), arguments, read);
  };
  if (wanted.zone_test) {
    RETURN_IF_ERROR(select(0));
    ByteReader in(Unseal(chunk.head).value_or(""));
    in.Text();
    const Column zone_map = GetColumn(in, type);
    if (chunk.head.empty() || (in.ok() && !wanted.zone_test(zone_map))) return chunk;
  }
  // The head is read again, since another process may have replaced the row.
  RETURN_IF_ERROR(select(PartsFor(wanted.detail)));
  chunk.detail = wanted.detail;
  return chunk;
}

std::string_view PackedChunk::Preface() const {
  return ByteReader(Unseal(head).value_or("")).Text();
}

}  // namespace viva
