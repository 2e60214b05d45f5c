#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "exec/asker.h"
#include "stats/population.h"

namespace viva {

// The rows of a scan, numbered from 0, with what is known of them before any costly call: this is
// what a chooser chooses from. It holds them all in memory.
class Survey {
 public:
  // `evaluate` is the step that follows the scan. The step and the context must outlive the survey.
  Survey(const step::Scan& scan, const step::Evaluate& evaluate, std::shared_ptr<FrameRows> table,
         QueryContext& context);

  // Adds a batch of the scan, and gives its first row's number. Nothing at the end.
  absl::StatusOr<std::optional<std::uint32_t>> Extend();
  bool is_whole() const { return !scan_; }

  std::uint32_t size() const { return frames_.size(); }
  const std::vector<std::int64_t>& frames() const { return frames_; }
  std::vector<std::int64_t> FramesOf(std::span<const std::uint32_t> rows) const;
  std::uint32_t RowOf(std::int64_t frame) const;
  // The rows of the same video, as far as they are surveyed.
  std::pair<std::uint32_t, std::uint32_t> VideoAround(std::uint32_t row) const;

  // The rows from `begin` up to `end`, numbered anew, with the scan's clues and their packets'
  // sizes.
  absl::StatusOr<Population> PopulationOf(std::uint32_t begin, std::uint32_t end);
  // Those of them that decoding can start at.
  absl::StatusOr<RowNumbers> KeyframesOf(std::uint32_t begin, std::uint32_t end);

  // For EXPLAIN: how well the clues predict these outcomes.
  void RateClues(const Population& population, std::span<const std::uint32_t> rows,
                 std::span<const double> outcomes) const;

  // A rehearsal surveys only the first rows, and would scale its work up to all. A sample's does
  // not grow so.
  void ForgoScaling() const;

 private:
  absl::StatusOr<Clue> Read(const step::Clue& source, std::span<const std::int64_t> frames,
                            const Rows& open);
  Clue PacketSizes(std::uint32_t begin, std::uint32_t end) const;

  const step::Scan& step_;
  const step::Evaluate& evaluate_;
  const std::shared_ptr<FrameRows> table_;
  QueryContext& context_;
  OperatorPtr scan_;
  std::vector<std::int64_t> frames_;
};

// The fewest rows that keep the workers busy with the step's calls.
std::size_t RowsARound(const Terms& calls, const QueryContext& context);

}  // namespace viva
