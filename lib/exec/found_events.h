#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "exec/operator.h"

namespace viva {

// Keeps the windows that a running query has found in its Progress, until this is destroyed.
class FoundEvents {
 public:
  // The plan and `progress` must outlive this. `footage` is for Progress::footage.
  FoundEvents(const Plan& root, Progress& progress, std::shared_ptr<const Result> footage);
  FoundEvents(const FoundEvents&) = delete;
  FoundEvents& operator=(const FoundEvents&) = delete;
  ~FoundEvents();

  // Wraps the node's operator if its rows are the events, and otherwise returns it as it is.
  OperatorPtr Observe(const Plan& plan, OperatorPtr rows);

  // At most one node tells of unfinished windows: the scan if it searches, and else the merge.
  bool TakesUnfinishedFrom(const node::MergeWindows& merge) const {
    return &merge == merge_ && !search_;
  }
  bool TakesUnfinishedFrom(const node::Search& search) const { return &search == search_; }
  // Replaces the unfinished windows with `count` others, of which these are the first.
  void SetUnfinished(std::vector<Window> first, std::int64_t count);

  // Null unless the query gives windows and makes calls.
  const node::MergeWindows* merge() const { return merge_; }

 private:
  void AddFinished(const Column& windows);
  void Publish();

  Progress& progress_;
  const std::shared_ptr<const Result> footage_;
  const node::MergeWindows* merge_ = nullptr;
  const node::Search* search_ = nullptr;
  const Plan* observed_ = nullptr;
  std::size_t slot_ = 0;           // Of the observed node's windows.
  bool may_be_left_out_ = false;   // A node above the observed one may drop rows.
  std::int64_t most_ = INT64_MAX;  // By a LIMIT.

  // The first few of each kind, and how many there are.
  std::vector<Window> finished_;
  std::int64_t finished_count_ = 0;
  std::vector<Window> unfinished_;
  std::int64_t unfinished_count_ = 0;
};

}  // namespace viva
