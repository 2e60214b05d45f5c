#include <algorithm>

#include "core/status.h"
#include "exec/operator.h"
#include "exec/operators/zone_map_filter.h"

namespace viva {

OperatorPtr MakeRead(const node::Read& read, QueryContext& context) {
  const Table& table = *read.table;
  std::vector<std::pair<std::size_t, Wanted>> fields;
  for (std::size_t slot = 0; slot < read.needed.size(); ++slot) {
    if (const std::optional<Detail> detail = read.needed[slot]) {
      fields.emplace_back(
          slot, Wanted{*detail, ZoneTestFor(read.filter, InputExpr(slot, table.fields[slot]))});
    }
  }
  // The fields whose zone maps can rule a chunk out are read first.
  std::ranges::stable_partition(
      fields, [](const auto& field) { return field.second.zone_test != nullptr; });

  return MakeOperator([&table, &context, fields, next = std::size_t{0}]() mutable -> NextBatch {
    if (next == table.chunks.size()) return std::nullopt;
    const RowChunk& chunk = table.chunks[next++];
    Batch batch{static_cast<std::size_t>(chunk.size), std::vector<Column>(table.fields.size())};
    for (const auto& [slot, wanted] : fields) {
      ASSIGN_OR_RETURN(const RowStore::Found found,
                       context.store().rows.Read(table, chunk, slot, wanted));
      context.metrics->CountLoaded(found.bytes);
      if (!found.values) return Batch();
      batch.columns[slot] = *found.values;
    }
    return batch;
  });
}

}  // namespace viva
