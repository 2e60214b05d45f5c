#include <algorithm>

#include "core/status.h"
#include "exec/operator.h"
#include "exec/zone_test.h"

namespace viva {
namespace {

class Read final : public Operator {
 public:
  Read(const step::Read& step, QueryContext& context) : table_(*step.table), context_(context) {
    for (std::size_t slot = 0; slot < step.needed.size(); ++slot) {
      if (const std::optional<Detail> detail = step.needed[slot]) {
        fields_.emplace_back(
            slot, Wanted{*detail, ZoneTestFor(step.filter, InputTerm(slot, table_.fields[slot]))});
      }
    }
    // Those that can rule a chunk out come first.
    std::ranges::stable_partition(
        fields_, [](const auto& field) { return field.second.zone_test != nullptr; });
  }

  NextBatch Next() override {
    if (next_ == table_.chunks.size()) return std::nullopt;
    const RowChunk& chunk = table_.chunks[next_++];
    Batch batch{static_cast<std::size_t>(chunk.size), std::vector<Column>(table_.fields.size())};
    for (const auto& [slot, wanted] : fields_) {
      ASSIGN_OR_RETURN(const RowStore::Found found,
                       context_.store.rows.Read(table_, chunk, slot, wanted));
      context_.tally->CountLoaded(found.bytes);
      if (!found.values) return Batch();
      batch.columns[slot] = *found.values;
    }
    return batch;
  }

 private:
  const Table& table_;
  QueryContext& context_;
  std::vector<std::pair<std::size_t, Wanted>> fields_;
  std::size_t next_ = 0;
};

}  // namespace

OperatorPtr MakeRead(const step::Read& read, QueryContext& context) {
  return std::make_unique<Read>(read, context);
}

}  // namespace viva
