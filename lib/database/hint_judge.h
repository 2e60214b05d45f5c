#pragma once

#include <cstdint>
#include <optional>

#include "database/samples.h"
#include "plan/hints.h"

namespace viva {

// The rows on which a hint gives another value than the expression that it stands in for. NULL
// counts as a value.
struct HintErrors {
  std::int64_t count = 0;
  Value::List frames;  // The first of them: structs of `video`, `frame_number` and `time`.
};

struct HintFindings {
  static constexpr std::size_t kMostFramesListed = 1000;

  std::int64_t rows = 0;
  FrameList open;  // The rows that could not be judged.
  HintErrors forward;
  HintErrors backward;  // A is NULL there, and the hint would decide it from B.
};

// Compares what a hint says with the truth, row by row. Its arguments must outlive it.
class HintJudge {
 public:
  // `rule` runs from A to B.
  HintJudge(const Table& table, const HintEntry& hint, const Rule& rule,
            const Vocabulary& vocabulary)
      : table_(table), hint_(hint), rule_(rule), vocabulary_(vocabulary) {}

  // Judges every row of the table that the cache can. It makes no call.
  absl::StatusOr<HintFindings> FromCache(QueryContext& context) const;
  // Runs the functions on these rows, and fails if one of them does.
  absl::StatusOr<HintFindings> Check(FrameList frames, QueryContext& context) const;
  // The same with as few calls as can be, and a row on which a function fails is left open.
  absl::StatusOr<HintFindings> Try(FrameList frames, QueryContext& context) const;

 private:
  enum class Mode : std::uint8_t { kFromCache, kCheck, kTry };

  absl::StatusOr<HintFindings> Judge(Mode mode, std::optional<FrameList> only,
                                     QueryContext& context) const;
  absl::StatusOr<step::Evaluate> StepFor(Mode mode) const;
  absl::StatusOr<TermPtr> Differs(const TermPtr& said, const TermPtr& truth) const;

  const Table& table_;
  const HintEntry& hint_;
  const Rule& rule_;
  const Vocabulary& vocabulary_;
};

}  // namespace viva
