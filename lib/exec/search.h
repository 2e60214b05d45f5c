#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "exec/survey.h"

namespace viva {

// Once this share of the rows is tested, frames in order are much cheaper to decode and no less
// likely.
constexpr std::uint32_t kRowsAProbe = 16;

// A chooser that tests rows against the next step's filter, in an order of its own, and gives that
// step only the rows that it should see. The step finds their results cached. See step::Search.
class Search : public Operator {
 public:
  // The steps and the context must outlive the search.
  struct Parts {
    const step::Scan& scan;
    const step::Search& search;
    const step::Evaluate& evaluate;
    std::shared_ptr<FrameRows> table;
    QueryContext& context;
  };

  explicit Search(const Parts& parts);

  NextBatch Next() final;

  // With nothing waiting it is in no video, which closes any window.
  std::optional<Window> horizon() const final {
    return found_.empty() ? std::optional(Window()) : std::nullopt;
  }

 protected:
  // A row that fails is given like a hit, for the next step to fail on.
  enum class Verdict : std::uint8_t { kUnknown, kMiss, kHit, kFailed };

  // Rows of one video, from `begin` up to `end`.
  struct Run {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };

  // Does a little of the work, and says whether there is more.
  virtual absl::StatusOr<bool> Advance() = 0;

  // Surveys another batch, with the verdicts that the cache has.
  absl::Status Extend();
  // The end of the last video that is wholly surveyed.
  std::uint32_t EndOfWholeVideos() const;

  // Of those rows that are unknown. They stay so if the budget is spent.
  absl::Status Test(Rows rows);
  bool IsSpent() const;

  // The whole runs around these hits, in order and each once. None may be cut by the survey's end.
  absl::StatusOr<std::vector<Run>> Grow(const Rows& hits);
  // Those of them that take no test.
  std::vector<Run> KnownRuns(const Rows& hits) const;
  bool IsHit(std::uint32_t row) const { return verdicts_[row] >= Verdict::kHit; }

  // Seconds from the start of one row to the end of a later one, or of the same.
  double Seconds(std::uint32_t first, std::uint32_t last) const {
    return ends_[last] - starts_[first];
  }

  // The rows must be in order.
  void Give(std::span<const std::uint32_t> rows);

  // For EXPLAIN. The population's rows are those from `begin` on.
  void RateClues(const Population& population, std::uint32_t begin) const;

  const step::Search& step_;
  QueryContext& context_;
  Survey survey_;
  std::vector<Verdict> verdicts_;  // By row.
  const std::size_t rows_a_round_;
  std::size_t tested_ = 0;

 private:
  // Takes in the known rows beyond one end of the run, and adds up to `reach` unknown ones to
  // `wanted`.
  void Stretch(Run& run, bool forward, std::size_t reach, Rows& wanted) const;

  const std::shared_ptr<FrameRows> table_;
  QueryContext quiet_;
  Asker known_;
  Asker test_;
  std::vector<double> starts_;  // By row, for a search for windows.
  std::vector<double> ends_;
  std::deque<std::vector<std::int64_t>> found_;
  bool is_over_ = false;
};

// Each is in a file of its own.
OperatorPtr MakeLimitSearch(const Search::Parts& parts);
OperatorPtr MakeDurationSearch(const Search::Parts& parts);
OperatorPtr MakeFirstHitSearch(const Search::Parts& parts);
OperatorPtr MakeCertifiedSearch(const Search::Parts& parts);

}  // namespace viva
