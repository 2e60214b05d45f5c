#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/batch.h"
#include "core/stopwatch.h"
#include "core/thread_pool.h"
#include "core/values.h"
#include "exec/join_table.h"
#include "exec/measurements.h"
#include "exec/monitor.h"
#include "exec/reader_pool.h"
#include "exec/tally.h"
#include "plan/plan.h"
#include "store/store.h"

namespace viva {

// The most rows that an operator should put in a batch that it makes up.
inline constexpr std::size_t kBatchRows = 8192;

class Allowance;
class Courier;
class FrameRows;
class Rehearsal;
class TableIndexes;

// A tally for each step that has run.
using Profile = std::map<const Plan*, std::shared_ptr<Tally>>;

// Holds back a query's first call, while it is shut.
struct Gate {
  std::atomic<bool> open = true;
  std::atomic<bool> reached = false;
};

// What the operators of one query share. It belongs to the calling thread.
struct QueryContext {
  // Reports progress, commits results about every second, and fails once the query must stop.
  absl::Status Poll();

  // For a look at what the cache knows, which is no part of the query's statistics.
  QueryContext Quiet() const {
    QueryContext quiet = *this;
    quiet.tally = std::make_shared<Tally>();
    quiet.allowance = nullptr;
    return quiet;
  }

  // That functions run on.
  std::size_t cores() const;

  std::shared_ptr<const Catalog> catalog;
  Store& store;
  ThreadPool& pool;
  Monitor& monitor;
  Archive archive;
  Measurements measurements{store.statistics};
  std::shared_ptr<Tally> whole_tally = std::make_shared<Tally>();
  std::shared_ptr<Tally> tally = whole_tally;  // Or a step's own.
  std::shared_ptr<JoinTables> tables;
  std::shared_ptr<Stopwatch> since_commit = std::make_shared<Stopwatch>();
  std::shared_ptr<Gate> gate = std::make_shared<Gate>();

  std::shared_ptr<ReaderPool> readers = std::make_shared<ReaderPool>(pool.size());
  std::shared_ptr<ReaderPool> gpu_readers = readers;  // For steps that have a call on a GPU.
  bool is_explained = false;
  bool is_round = false;  // Of an Estimate, which reports progress itself.

  // These may be null.
  std::shared_ptr<Allowance> allowance;
  std::shared_ptr<Courier> courier;
  std::function<absl::Status()> watch;  // Poll calls it.
  std::shared_ptr<Profile> profile;
  std::shared_ptr<Rehearsal> rehearsal;
  TableIndexes* indexes = nullptr;
  ThreadPool* waiting_pool = nullptr;  // For steps that call a service.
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
// The frames that it chooses from, as batches of FrameRows::BatchOf. A rehearsal takes a sample of
// them or, with `is_unbroken`, the first.
OperatorPtr MakeFrames(const step::Scan& scan, const Terms& decoding_calls,
                       const std::shared_ptr<FrameRows>& table, bool is_unbroken,
                       QueryContext& context);
// The frames for a scan that has an index choose them.
absl::StatusOr<std::vector<std::int64_t>> SearchIndex(const step::Scan& scan,
                                                      const step::Evaluate& evaluate,
                                                      std::shared_ptr<FrameRows> table,
                                                      QueryContext& context);
// It runs the steps below it itself.
OperatorPtr MakeEstimate(const step::Estimate& estimate, const Plan& plan, QueryContext& context);
// Adds the columns of the step's probes to its input.
OperatorPtr MakeProber(const step::Evaluate& evaluate, OperatorPtr input, QueryContext& context);
OperatorPtr MakeRead(const step::Read& read, QueryContext& context);
OperatorPtr MakeJoin(const step::Join& join, OperatorPtr input, QueryContext& context);
// What an Evaluate reads from.
enum class Feed : std::uint8_t {
  kStep,
  kScan,      // Its rows are in order, and count as the query's progress.
  kChooser,   // It waits for what comes of one batch before it gives another.
  kQuestion,  // The same, and it needs a row for each row: one that is unaffordable is NULL.
};
OperatorPtr MakeEvaluate(const step::Evaluate& evaluate, OperatorPtr input, Feed feed,
                         QueryContext& context);
OperatorPtr MakeAggregate(const step::Aggregate& aggregate, OperatorPtr input);
OperatorPtr MakeDistinct(const step::Distinct& distinct, OperatorPtr input);
OperatorPtr MakeMergeWindows(const step::MergeWindows& merge, OperatorPtr input);
OperatorPtr MakeSort(const step::Sort& sort, OperatorPtr input);
OperatorPtr MakeOver(const step::Over& over, OperatorPtr input, QueryContext& context);
OperatorPtr MakeUnnest(const step::Unnest& unnest, OperatorPtr input);
OperatorPtr MakeLimit(const step::Limit& limit, OperatorPtr input);

}  // namespace viva
