#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "core/guarantee.h"
#include "core/mutex.h"
#include "viva/function.h"
#include "viva/result.h"

namespace viva {

// Collects what a running query does and finds: its statistics, warnings and guarantee. For EXPLAIN
// ANALYZE each plan node has one of its own, which passes everything but its NodeWork on to the
// query's. Thread-safe.
class QueryMetrics {
 public:
  struct FunctionTime {
    double seconds = 0;
    double load_seconds = 0;
    bool is_serial = false;  // The function runs on one thread at a time.
    std::optional<Service> service{};
  };

  // The work of one plan node, from which its cost is reckoned.
  struct NodeWork {
    Stats stats;
    std::int64_t rows = 0;
    std::int64_t rows_scanned = 0;
    double scale = 1;  // A dry run scans a sample, in which each row stands for so many.
    std::map<std::string, FunctionTime> functions;
    double decoding_seconds = 0;
    double encoding_seconds = 0;
    std::map<std::string, double> proxies;  // The share of the variance that each explains.
    // For a sampler in a dry run: what its figures take to be so, or that they are only a bound.
    std::string assumption;
    bool is_upper_bound = false;
  };

  // What the query as a whole has found. Frames are given by their handles.
  struct Findings {
    std::set<std::string> warnings;
    std::map<std::string, std::string> failures;  // The first error of each service that gave NULL.
    std::set<std::int64_t> unknown_frames;        // The rows that have read such a NULL.
    std::set<FrameRef> damage;    // The frames behind the answer that did not decode whole.
    std::set<std::string> hints;  // The hints that have decided a row.
    Claim claim;
    std::set<std::int64_t> videos;                  // The videos that were scanned, for receipts.
    std::optional<std::set<std::int64_t>> sampled;  // If set, the frames that functions ran on.
  };

  explicit QueryMetrics(std::shared_ptr<QueryMetrics> query = nullptr) : query_(std::move(query)) {}

  void Count(absl::FunctionRef<void(Stats&)> update) {
    if (query_) query_->Count(update);
    Account([&](NodeWork& work) { update(work.stats); });
  }
  void CountLoaded(std::size_t bytes) {
    Count([&](Stats& stats) { stats.bytes_loaded += static_cast<std::int64_t>(bytes); });
  }
  void Account(absl::FunctionRef<void(NodeWork&)> update) {
    const MutexLock lock(mutex_);
    update(work_);
  }
  // Reads or changes the findings, and returns what `use` does.
  auto WithFindings(const auto& use) {
    QueryMetrics& query = query_ ? *query_ : *this;
    const MutexLock lock(query.mutex_);
    return use(query.findings_);
  }
  void Warn(const std::string& warning) {
    WithFindings([&](Findings& found) { found.warnings.insert(warning); });
  }
  void SetClaim(const Claim& claim) {
    WithFindings([&](Findings& found) { found.claim = claim; });
  }
  void RelyOn(const auto& hints) {
    WithFindings([&](Findings& found) { found.hints.insert(hints.begin(), hints.end()); });
  }
  bool IsUnknown(std::int64_t frame) {
    return WithFindings([&](Findings& found) { return found.unknown_frames.contains(frame); });
  }

  NodeWork work() const {
    const MutexLock lock(mutex_);
    return work_;
  }
  Stats stats() const { return work().stats; }
  Findings findings() {
    return WithFindings([](Findings& found) { return found; });
  }
  GuaranteeParts guarantee() {
    return WithFindings([](Findings& found) {
      return GuaranteeParts{found.claim, found.hints, !found.failures.empty(),
                            !found.damage.empty()};
    });
  }
  std::vector<std::string> warnings() {
    const Findings found = findings();
    std::vector<std::string> all(found.warnings.begin(), found.warnings.end());
    for (const auto& [function, cause] : found.failures) {
      all.push_back(absl::StrCat(function, " is NULL where its calls failed (",
                                 stats().failed[function],
                                 "), which the next query tries again. The first: ", cause));
    }
    return all;
  }

 private:
  const std::shared_ptr<QueryMetrics> query_;  // Null if these are the query's own.
  mutable Mutex mutex_;
  NodeWork work_ ABSL_GUARDED_BY(mutex_);
  Findings findings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
