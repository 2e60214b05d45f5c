#pragma once

#include <memory>
#include <vector>

#include "exec/eval/call_executor.h"
#include "exec/eval/morsel_policy.h"
#include "exec/operator.h"

namespace viva {

class TableIndexes;

// Decides where the costly work of one query is done. This class does it in this process,
// ClusterEnvironment sends calls to workers, and DryRun only counts them.
class Environment {
 public:
  // How the calls of one Evaluate node are run.
  struct Dispatch {
    std::vector<std::unique_ptr<CallExecutor>> executors;  // One for each call.
    std::unique_ptr<MorselPolicy> morsels;
  };

  // Morsels that wait for a service run on `service_pool`. Only `pool` is required.
  explicit Environment(ThreadPool& pool, ThreadPool* service_pool = nullptr,
                       TableIndexes* indexes = nullptr, const Gpus& gpus = {})
      : pool_(pool),
        service_pool_(service_pool),
        indexes_(indexes),
        readers_(std::make_shared<ReaderPool>(pool.size())),
        gpu_readers_(std::make_shared<ReaderPool>(pool.size(), gpus)) {}
  virtual ~Environment() = default;

  std::size_t threads() const { return pool_.size(); }
  ThreadPool* service_pool() const { return service_pool_; }
  TableIndexes* indexes() const { return indexes_; }
  // The cores that functions run on.
  virtual std::size_t cores() const { return pool_.size(); }
  // Whether the cores share one copy of each function, which serializes a thread-unsafe one.
  virtual bool shares_functions() const { return true; }
  // Called about every second while the query runs.
  virtual void Refresh() {}

  virtual bool is_dry_run() const { return false; }
  // Hooks by which a dry run replaces a node's functions, and samples a scan of so many rows.
  virtual node::Evaluate Adapt(node::Evaluate evaluate, const QueryContext&) { return evaluate; }
  virtual OperatorPtr Adapt(OperatorPtr scan, std::int64_t /*rows*/, bool /*is_contiguous*/,
                            const QueryContext&) {
    return scan;
  }

  virtual std::unique_ptr<FrameProvider> MakeFrameProvider(const ExprList& calls,
                                                           const QueryContext& context) {
    const bool on_gpu = std::ranges::any_of(calls, [](const ExprPtr& call) {
      return call->function->signature().on_gpu && !call->is_edited;
    });
    return std::make_unique<FrameProvider>(on_gpu ? gpu_readers_ : readers_, context.video_source(),
                                           context.metrics, context.measurements());
  }
  virtual Dispatch DispatchFor(const ExprList& calls, CallContext& context) {
    return DispatchTo<LocalExecutor>(calls, context);
  }

 protected:
  template <typename Executor>
  Dispatch DispatchTo(const ExprList& calls, CallContext& context) const {
    Dispatch dispatch{.morsels = std::make_unique<MorselPolicy>(CallTraits(calls), pool_)};
    for (const ExprPtr& call : calls)
      dispatch.executors.push_back(std::make_unique<Executor>(call->name, call->function, context));
    return dispatch;
  }

  ThreadPool& pool_;
  ThreadPool* const service_pool_;
  TableIndexes* const indexes_;
  const std::shared_ptr<ReaderPool> readers_;
  const std::shared_ptr<ReaderPool> gpu_readers_;
};

}  // namespace viva
