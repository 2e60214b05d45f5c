#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "exec/environment.h"
#include "exec/eval/adaptive_filter.h"
#include "exec/eval/cached_call.h"
#include "plan/nodes.h"
#include "video/prefetcher.h"

namespace viva {

// What the threads that work on one Evaluate node share. They keep it alive, since a call that is
// under way may outlast a stopped query. Thread-safe.
struct EvaluateState {
  EvaluateState(node::Evaluate evaluate, Feed feed, const QueryContext& query);

  const node::Evaluate node;
  const ExprList call_exprs = CallsIn(ExprsOf(node));  // Each distinct call once.
  const CallTraits traits{call_exprs};
  CallContext context;
  Store& store;
  const std::shared_ptr<const JoinTables> join_tables;
  const bool keeps_rows_over_budget;  // Rows over budget are NULL, and not left out.
  AdaptiveFilter adaptive_filter;
  std::deque<CallState> calls;  // One for each of call_exprs.
  std::unique_ptr<MorselPolicy> morsels;
  bool decodes = false;                   // Some executor must be given decoded frames.
  std::vector<std::string> stored_edits;  // The edits of stored images that a call could read.
  // Set only if the frames that each task decodes are known beforehand, and are decoded here.
  std::optional<Prefetcher> prefetcher;
};

}  // namespace viva
