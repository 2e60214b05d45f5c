#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/batch.h"
#include "core/stopwatch.h"
#include "core/values.h"
#include "exec/join_table.h"
#include "exec/monitor.h"
#include "exec/tally.h"
#include "exec/thread_pool.h"
#include "plan/plan.h"
#include "store/store.h"

namespace viva {

// The most rows that an operator should put in a batch that it makes up.
inline constexpr std::size_t kBatchRows = 8192;

// What the operators of one query share. It belongs to the calling thread.
struct QueryContext {
  // Reports progress, commits results about every second, and fails once the query must stop.
  absl::Status Poll();

  std::shared_ptr<const Catalog> catalog;
  Store& store;
  ThreadPool& pool;
  Monitor& monitor;
  std::shared_ptr<Tally> tally = std::make_shared<Tally>();
  std::shared_ptr<JoinTables> tables = std::make_shared<JoinTables>();
  Stopwatch since_commit;
};

// A running step of a plan. Destroying one ends its work.
class Operator {
 public:
  virtual ~Operator() = default;

  // The next rows, or nothing at the end. A batch of no rows only says that work goes on, and need
  // have no columns.
  virtual absl::StatusOr<std::optional<Batch>> Next() = 0;

  // After Next: the last row examined, if this step or one below has a horizon.
  virtual std::optional<Window> horizon() const { return std::nullopt; }
};

using OperatorPtr = std::unique_ptr<Operator>;
using NextBatch = absl::StatusOr<std::optional<Batch>>;

// Some rows of the batch. The columns that nothing reads are hollow.
inline Batch TakeNeeded(const Batch& batch, const Rows& rows, const Demands& needed) {
  Batch taken{rows.size(), std::vector<Column>(batch.columns.size())};
  for (std::size_t i = 0; i < batch.columns.size(); ++i) {
    if (needed[i]) taken.columns[i] = batch.columns[i].Take(rows);
  }
  return taken;
}

// Each is in a file of its own. The step and the context must outlive the operator.
// A scan comes as one with the step that follows it.
OperatorPtr MakeScan(const step::Scan& scan, const step::Evaluate& evaluate, QueryContext& context);
OperatorPtr MakeRead(const step::Read& read, QueryContext& context);
OperatorPtr MakeJoin(const step::Join& join, OperatorPtr input, QueryContext& context);
// `scanned` says that the input is a scan, whose rows count as the query's progress.
OperatorPtr MakeEvaluate(const step::Evaluate& evaluate, OperatorPtr input, bool scanned,
                         QueryContext& context);
OperatorPtr MakeAggregate(const step::Aggregate& aggregate, OperatorPtr input);
OperatorPtr MakeDistinct(const step::Distinct& distinct, OperatorPtr input);
OperatorPtr MakeMergeWindows(const step::MergeWindows& merge, OperatorPtr input);
OperatorPtr MakeSort(const step::Sort& sort, OperatorPtr input);
OperatorPtr MakeOver(const step::Over& over, OperatorPtr input, QueryContext& context);
OperatorPtr MakeUnnest(const step::Unnest& unnest, OperatorPtr input);
OperatorPtr MakeLimit(const step::Limit& limit, OperatorPtr input);

}  // namespace viva
