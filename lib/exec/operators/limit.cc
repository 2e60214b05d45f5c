#include <algorithm>
#include <limits>

#include "core/status.h"
#include "exec/operator.h"

namespace viva {

OperatorPtr MakeLimit(const node::Limit& limit, OperatorPtr input) {
  std::size_t to_skip = limit.offset;
  std::size_t to_give = limit.count.value_or(std::numeric_limits<std::int64_t>::max());
  return MakeOperator([to_skip, to_give, input = std::move(input)]() mutable -> NextBatch {
    if (to_give == 0) return std::nullopt;
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, input->Next());
    if (!batch) return std::nullopt;
    const std::size_t begin = std::min(to_skip, batch->size);
    const std::size_t count = std::min(to_give, batch->size - begin);
    to_skip -= begin;
    to_give -= count;
    if (to_give == 0) input.reset();  // This ends the calls that are under way below.
    return batch->Slice(begin, begin + count);
  });
}

}  // namespace viva
