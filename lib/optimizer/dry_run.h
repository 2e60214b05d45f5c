#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "exec/environment.h"
#include "exec/operator.h"
#include "media/frame_reader.h"
#include "optimizer/selectivity_simulator.h"
#include "plan/plan.h"

namespace viva {

// Runs a plan without its costs, so that the real operators, cache and hints count what it would
// do. Stub functions take the place of the real ones, a condition on their results holds as often
// as it did in earlier queries, and no frame is decoded. The query's store must be a scratch one.
class DryRun final : public Environment {
 public:
  struct Options {
    // A scan of more rows is sampled evenly.
    std::size_t most_rows = 0;
    // The cost of a call of a function that was never measured.
    double unmeasured_seconds = 0;
    // How often a condition holds that was never tested.
    double untested_rate = 0.5;
  };

  // What earlier queries measured of a function.
  struct FunctionFacts {
    bool measured = false;
    double seconds_to_load = 0;
    double seconds_to_load_encoder = 0;
  };

  DryRun(ThreadPool& pool, Options options) : Environment(pool), options_(options) {}

  bool is_dry_run() const override { return true; }
  // Puts stubs in the place of the node's functions.
  node::Evaluate Adapt(node::Evaluate evaluate, const QueryContext& context) override;
  // Keeps a scan to `most_rows`, and records in the metrics what share of its rows that is.
  OperatorPtr Adapt(OperatorPtr scan, std::int64_t rows, bool is_contiguous,
                    const QueryContext& context) override;
  std::unique_ptr<FrameProvider> MakeFrameProvider(const ExprList& calls,
                                                   const QueryContext& context) override;
  Dispatch DispatchFor(const ExprList& calls, CallContext& context) override;

  // Keyed by the function's name in the query.
  const std::map<std::string, FunctionFacts>& functions() const { return functions_; }

 private:
  class StubRewriter;

  Options options_;
  std::map<std::string, FunctionFacts> functions_;
  // One for each condition, since a search reads the cache in one node and tests rows in another.
  std::map<std::string, std::shared_ptr<SelectivitySimulator>> simulators_;
};

}  // namespace viva
