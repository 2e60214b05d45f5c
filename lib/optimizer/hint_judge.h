#pragma once

#include <cstdint>
#include <optional>

#include "optimizer/samples.h"
#include "plan/hints.h"

namespace viva {

// The rows on which a hint gives another value than the expression that it stands in for. NULL
// counts as a value.
struct HintErrors {
  std::int64_t count = 0;
  Value::List frames;  // The first such rows, as structs of `video`, `frame_number`, `time`.
};

struct HintFindings {
  static constexpr std::size_t kMostFramesListed = 1000;

  std::int64_t rows = 0;
  FrameList open;  // The rows that could not be judged.
  HintErrors forward;
  HintErrors backward;  // Rows where A is NULL, and the reversed hint would decide it from B.
};

// Compares what a hint from A to B says with the truth, row by row. The constructor's arguments
// must outlive the judge.
class HintJudge {
 public:
  // `rule` runs from A to B.
  HintJudge(const Table& table, const HintEntry& hint, const BoundHint& rule,
            const BindContext& bind_context)
      : table_(table), hint_(hint), rule_(rule), bind_context_(bind_context) {}

  // Judges every row of the table that the cache can, with no call.
  absl::StatusOr<HintFindings> FromCache(QueryContext& context) const {
    return Judge(Mode::kFromCache, std::nullopt, context);
  }
  // Runs the functions on these rows, and fails if one of them does.
  absl::StatusOr<HintFindings> Check(FrameList frames, QueryContext& context) const {
    return Judge(Mode::kCheck, std::move(frames), context);
  }
  // Like Check, but with as few calls as can be. A row on which a function fails is left open.
  absl::StatusOr<HintFindings> Try(FrameList frames, QueryContext& context) const;

 private:
  enum class Mode : std::uint8_t { kFromCache, kCheck, kTry };

  absl::StatusOr<HintFindings> Judge(Mode mode, std::optional<FrameList> only,
                                     QueryContext& context) const;
  absl::StatusOr<node::Evaluate> NodeFor(Mode mode) const;
  absl::StatusOr<ExprPtr> Differs(const ExprPtr& said, const ExprPtr& truth) const;

  const Table& table_;
  const HintEntry& hint_;
  const BoundHint& rule_;
  const BindContext& bind_context_;
};

}  // namespace viva
