#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "exec/search/candidate_set.h"
#include "exec/search/gop_sharing.h"
#include "exec/search/hit_windows.h"

namespace viva {

// Once one row in this many is tested, a search goes on in order: such frames are much cheaper to
// decode, and no less likely to pass.
constexpr std::uint32_t kRowsPerSample = 16;

// Tests rows against the next node's filter, in an order of its own, and gives that node only the
// rows that it should see. The node finds their results cached. See node::Search.
class Search : public Operator {
 public:
  // Registers the sampler `T`, a subclass, for one kind of search. Each sampler's file has one.
  template <typename T>
  static bool Register(node::Search::Kind kind) {
    const auto make = [](const ScanParts& parts) -> OperatorPtr {
      return std::make_unique<T>(parts);
    };
    return Samplers().try_emplace(kind, make).second;
  }
  static OperatorPtr Make(const ScanParts& parts) {
    return Samplers().at(parts.scan.search->kind)(parts);
  }

  explicit Search(const ScanParts& parts);

  NextBatch Next() final;

  // With no rows waiting, the watermark lies in no video, which closes any open window.
  std::optional<Window> watermark() const final {
    return found_.empty() ? std::optional(Window()) : std::nullopt;
  }

 protected:
  using Verdict = SearchVerdict;

  // Rows of one video, from `begin` up to `end`.
  struct Run {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };

  // Does a little of the work, and says whether there is more.
  virtual absl::StatusOr<bool> Advance() = 0;

  // Adds a batch of the scan to the candidates, with the verdicts that the cache has.
  absl::Status Extend();
  // The end of the last video whose rows are all among the candidates.
  std::uint32_t EndOfWholeVideos() const;

  // Finds the verdicts of the rows that are unknown. They stay unknown if the budget is spent.
  // A certified search may learn those of other rows of their GOPs too.
  absl::Status Test(Rows rows);

  // Grows these hits into whole runs, in order and each once. Their videos must be added whole.
  absl::StatusOr<std::vector<Run>> Grow(const Rows& hits);
  // The runs around these hits that are known whole without a test.
  std::vector<Run> KnownRuns(const Rows& hits) const;
  bool IsHit(std::uint32_t row) const { return verdicts_[row] >= Verdict::kHit; }

  // Seconds from the start of one row to the end of a later one, or of the same.
  double Seconds(std::uint32_t first, std::uint32_t last) const {
    return ends_[last] - starts_[first];
  }

  double StartOf(std::uint32_t row) const { return starts_[row]; }
  double EndOf(std::uint32_t row) const { return ends_[row]; }

  // The rows that pass the conditions that take no call.
  absl::StatusOr<Rows> OpenRows();

  // The error of a row whose test failed, for a search whose rows the next node does not test.
  absl::Status ErrorOf(std::uint32_t row);

  // Queues rows for the next node. They must be in order.
  void Emit(std::span<const std::uint32_t> rows);

  // For EXPLAIN. The population's rows are those from `begin` on.
  void RateProxies(const Population& population, std::uint32_t begin) const;

  const node::Search& node_;
  QueryContext& context_;
  CandidateSet candidates_;
  std::vector<Verdict> verdicts_;  // By row.
  std::size_t rows_per_round_;     // Test may raise it; see GopSharing::RowsPerRound.

 private:
  using SamplerTable = std::map<node::Search::Kind, OperatorPtr (*)(const ScanParts&)>;
  static SamplerTable& Samplers();

  // Extends one end of the run over known rows, and adds up to `reach` unknown ones to `wanted`.
  void ExtendRun(Run& run, bool forward, std::size_t reach, Rows& wanted) const;

  // Adds the rows that are best tested with these, which are unknown and in order.
  absl::Status ShareGops(Rows& rows);
  // A rough forecast of the rows that a certified search has yet to draw. It is infinite unless
  // hits come in runs or looks have a fixed spacing, and once it has proved wrong.
  double DrawsLeft() const;

  const std::shared_ptr<FrameRows> table_;
  GopSharing sharing_;
  double draws_ = 0;  // The rows that were tested with no hit beside them.
  HitWindows hit_windows_;
  QueryContext unmetered_;
  SubplanRunner known_;
  SubplanRunner test_;
  const node::Evaluate test_with_errors_;
  std::vector<double> starts_;  // By row, for a search for windows.
  std::vector<double> ends_;
  std::deque<std::vector<std::int64_t>> found_;
  bool is_over_ = false;
};

}  // namespace viva
