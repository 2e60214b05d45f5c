#pragma once

#include <memory>
#include <optional>

#include "core/status.h"
#include "exec/query_context.h"

namespace viva {

// The most rows that an operator should put in a batch that it makes up.
inline constexpr std::size_t kBatchRows = 8192;

class FrameRows;

// A running plan node. Destroying one ends its work.
class Operator {
 public:
  virtual ~Operator() = default;

  // The next rows, or nothing at the end. A batch of no rows only says that work goes on, and need
  // have no columns.
  virtual absl::StatusOr<std::optional<Batch>> Next() = 0;

  // After Next: the last row examined, if this node or one below keeps track of that.
  virtual std::optional<Window> watermark() const { return std::nullopt; }
};

using OperatorPtr = std::unique_ptr<Operator>;
using NextBatch = absl::StatusOr<std::optional<Batch>>;

// Makes an operator without a watermark from a closure, which holds its state and serves as Next.
template <typename Closure>
OperatorPtr MakeOperator(Closure next) {
  struct Adapter final : Operator {
    explicit Adapter(Closure closure) : next(std::move(closure)) {}
    NextBatch Next() override { return next(); }
    Closure next;
  };
  return std::make_unique<Adapter>(std::move(next));
}

// For blocking operators: passes each batch that has rows to `use`, and then destroys `input`.
inline absl::Status Consume(OperatorPtr& input, absl::FunctionRef<void(Batch)> use) {
  while (true) {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, input->Next());
    if (!batch) break;
    if (batch->size > 0) use(*std::move(batch));
  }
  input.reset();
  return absl::OkStatus();
}

// Takes some rows of the batch. The columns that nothing reads are pruned.
inline Batch TakeNeeded(const Batch& batch, const Rows& rows, const Demands& needed) {
  Batch taken{rows.size(), std::vector<Column>(batch.columns.size())};
  for (std::size_t i = 0; i < batch.columns.size(); ++i) {
    if (needed[i]) taken.columns[i] = batch.columns[i].Take(rows);
  }
  return taken;
}

// The factories. The node and the context must outlive the operator.
//
// A scan is made together with the Evaluate node that follows it.
OperatorPtr MakeScan(const node::Scan& scan, const node::Evaluate& evaluate, QueryContext& context);
// All frames of the scan, as batches of FrameRows::BatchOf. A dry run takes a sample of them or,
// with `is_contiguous`, the first.
OperatorPtr MakeFrames(const node::Scan& scan, const ExprList& decoding_calls,
                       const std::shared_ptr<FrameRows>& table, bool is_contiguous,
                       QueryContext& context);
// What a search for the rows of a scan works with. The nodes and the context must outlive it.
struct ScanParts {
  const node::Scan& scan;
  const node::Evaluate& evaluate;  // The node that follows the scan.
  std::shared_ptr<FrameRows> table;
  QueryContext& context;
};
// The frames that a vector index finds for `scan.nearest`, in the order of a scan.
absl::StatusOr<std::vector<std::int64_t>> SearchIndex(const ScanParts& parts);
// An estimate takes no input operator, since it runs the nodes below it again for each round.
OperatorPtr MakeEstimate(const node::Estimate& estimate, const Plan& plan, QueryContext& context);
// Adds the columns of the node's temporal operators to its input.
OperatorPtr MakeTemporalOperator(const node::Evaluate& evaluate, OperatorPtr input,
                                 QueryContext& context);
OperatorPtr MakeRead(const node::Read& read, QueryContext& context);
OperatorPtr MakeJoin(const node::Join& join, OperatorPtr input, QueryContext& context);
// What an Evaluate reads from.
enum class Feed : std::uint8_t {
  kNode,
  kScan,     // The rows are in order, and count as the query's progress.
  kSampler,  // The input waits for the outcome of one batch before it gives another.
  kSubplan,  // As kSampler, but no row may be left out: one that is over budget is NULL.
};
OperatorPtr MakeEvaluate(const node::Evaluate& evaluate, OperatorPtr input, Feed feed,
                         QueryContext& context);
OperatorPtr MakeAggregate(const node::Aggregate& aggregate, OperatorPtr input);
OperatorPtr MakeDistinct(const node::Distinct& distinct, OperatorPtr input);
OperatorPtr MakeMergeWindows(const node::MergeWindows& merge, OperatorPtr input,
                             const QueryContext& context);
OperatorPtr MakeSort(const node::Sort& sort, OperatorPtr input);
OperatorPtr MakeOver(const node::Over& over, OperatorPtr input, QueryContext& context);
OperatorPtr MakeUnnest(const node::Unnest& unnest, OperatorPtr input);
OperatorPtr MakeLimit(const node::Limit& limit, OperatorPtr input);

}  // namespace viva
