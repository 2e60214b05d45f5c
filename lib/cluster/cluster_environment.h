#pragma once

#include <memory>

#include "cluster/cluster_client.h"
#include "exec/environment.h"

namespace viva {

// Sends a query's calls to the cluster's workers. The evaluator, the cache and the operators stay
// here, and so does a call that no worker can make.
class ClusterEnvironment final : public Environment {
 public:
  ClusterEnvironment(const Environment& local, std::shared_ptr<ClusterClient> client)
      : Environment(local), client_(std::move(client)) {}

  std::size_t cores() const override { return client_->workers().cores(); }
  bool shares_functions() const override { return false; }
  void Refresh() override { client_->workers().Recount(); }
  Dispatch DispatchFor(const ExprList& calls, CallContext& context) override;

 private:
  const std::shared_ptr<ClusterClient> client_;
};

}  // namespace viva
