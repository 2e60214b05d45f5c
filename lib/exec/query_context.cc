#include "exec/query_context.h"

#include "exec/environment.h"
#include "exec/operators/join_table.h"

namespace viva {

QueryContext::QueryContext(std::shared_ptr<const Catalog> catalog, Store& store, Monitor& monitor,
                           VideoSource video_source, std::shared_ptr<Environment> environment,
                           Measurements measurements)
    : metrics(std::make_shared<QueryMetrics>()),
      join_tables(std::make_shared<JoinTables>()),
      shared_(new Shared{std::move(catalog), store, monitor, std::move(video_source),
                         std::move(environment), measurements, metrics}) {}

absl::Status QueryContext::Poll() {
  constexpr double kCommitSeconds = 1;
  constexpr std::size_t kMostBytesHeld = 256 << 20;
  RETURN_IF_ERROR(monitor().Poll());
  if (shared_->watch) RETURN_IF_ERROR(shared_->watch());
  if (shared_->since_commit.seconds() < kCommitSeconds) return absl::OkStatus();
  environment().Refresh();
  // A read-only database forgets at a commit, and searches and tracking read results again.
  if (store().file->read_only() && store().results.UncommittedBytes() < kMostBytesHeld) {
    shared_->since_commit = {};
    return absl::OkStatus();
  }
  return CommitResults();
}

absl::Status QueryContext::CommitResults() {
  absl::Status status = store().results.Commit();
  shared_->since_commit = {};
  return query_metrics().stats().calls.empty() ? absl::OkStatus() : status;
}

QueryContext QueryContext::Unmetered() const {
  QueryContext copy = *this;
  copy.metrics = std::make_shared<QueryMetrics>();
  copy.budget = nullptr;
  return copy;
}

QueryContext QueryContext::Profiling(const Plan& plan) const {
  QueryContext copy = *this;
  copy.metrics = (*profile)[&plan] = std::make_shared<QueryMetrics>(shared_->metrics);
  return copy;
}

}  // namespace viva
