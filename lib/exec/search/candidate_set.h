#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "exec/eval/subplan_runner.h"
#include "exec/search/activity_proxy.h"
#include "exec/search/word_proxy.h"
#include "stats/population.h"

namespace viva {

// The rows that a search or an estimate chooses from: those of a scan, numbered from 0, with what
// is known of them before any costly call. All are held in memory.
class CandidateSet {
 public:
  explicit CandidateSet(const ScanParts& parts);

  // Adds a batch of the scan, and gives its first row's number. Nothing at the end.
  absl::StatusOr<std::optional<std::uint32_t>> Extend();
  bool is_whole() const { return !scan_; }

  std::uint32_t size() const { return frames_.size(); }
  const std::vector<std::int64_t>& frames() const { return frames_; }
  std::vector<std::int64_t> FramesOf(std::span<const std::uint32_t> rows) const;
  // A condition that is FALSE for the rows that the filter's cheap conjuncts reject.
  ExprPtr CheapFilter() const;
  std::uint32_t RowOf(std::int64_t frame) const;
  // The range of rows of the same video as `row`, as far as they have been added.
  std::pair<std::uint32_t, std::uint32_t> VideoAround(std::uint32_t row) const;

  // The rows from `begin` up to `end`, numbered from 0, with their proxy scores and packet sizes.
  absl::StatusOr<Population> PopulationOf(std::uint32_t begin, std::uint32_t end,
                                          const ProxyStakes& stakes);
  // The ProxyStakes::most_tests at which the last population would have had a better proxy score.
  std::optional<double> tests_to_pay() const;
  // The rows in that range at which decoding can start, numbered likewise.
  absl::StatusOr<RowNumbers> KeyframesOf(std::uint32_t begin, std::uint32_t end);

  // For EXPLAIN: records how well the proxy scores predict these outcomes.
  void RateProxies(const Population& population, std::span<const std::uint32_t> rows,
                   std::span<const double> outcomes) const;

  // Keeps a dry run from scaling this node's work up to all rows: a sample does not grow with them.
  void DisableScaling() const;

 private:
  // Whether a score other than the similarity to words may make the calls that it needs.
  bool MayCall(const node::ProxyScore& source, std::size_t open_rows) const;
  absl::StatusOr<ProxyScore> ReadWords(node::ProxyScore source,
                                       std::span<const std::int64_t> frames, const Rows& open,
                                       const ProxyStakes& stakes);
  absl::StatusOr<ProxyScore> Read(const node::ProxyScore& source, bool may_call,
                                  std::span<const std::int64_t> frames, const Rows& open);
  ProxyScore PacketSizes(std::uint32_t begin, std::uint32_t end) const;

  const node::Scan& node_;
  const node::Evaluate& evaluate_;
  const std::shared_ptr<FrameRows> table_;
  QueryContext& context_;
  OperatorPtr scan_;
  std::vector<std::int64_t> frames_;
  std::optional<double> tests_to_pay_;
  ActivityProxy activity_;
};

// Bounds that are shown as progress take time to compute, so they are updated only this often.
inline constexpr double kSecondsBetweenEstimates = 0.1;

inline double ConfidenceOf(const Accuracy& accuracy) {
  return accuracy.confidence.value_or(kDefaultConfidence);
}
inline std::uint64_t SeedOf(const Accuracy& accuracy) {
  return accuracy.seed.value_or(std::random_device()());
}

// The fewest rows that keep all cores busy with these calls.
std::size_t RowsPerRound(const ExprList& calls, const QueryContext& context);

}  // namespace viva
