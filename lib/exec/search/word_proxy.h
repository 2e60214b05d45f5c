#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "exec/eval/subplan_runner.h"
#include "exec/search/row_costs.h"

namespace viva {

// Decides whether the similarity of frames to a query's words pays as a proxy score. With the
// frames' vectors in the cache, it costs one call of the text encoder. Without, it costs a call for
// each.
class WordProxy {
 public:
  // `seconds_per_test` is none if it was never measured. The references must outlive this.
  WordProxy(const node::ProxyScore& source, std::optional<double> seconds_per_test,
            FrameRows& table, QueryContext& context)
      : source_(source), seconds_per_test_(seconds_per_test), table_(table), context_(context) {}

  struct Choice {
    // Computes the score, with the text's vector as a constant. None if the score does not pay.
    std::optional<node::Evaluate> subplan;
    bool embeds_frames = false;  // If false, the subplan must read the cache alone.
    // If only ProxyStakes::most_tests forbids embedding the frames, the least that would allow it.
    std::optional<double> tests_to_pay;
  };

  // `frames` are those that need a score. This embeds the text, if it chooses to use the score.
  absl::StatusOr<Choice> Choose(std::span<const std::int64_t> frames, const ProxyStakes& stakes);

 private:
  // NULL if it fails, or if it takes a call that is not allowed.
  absl::StatusOr<Value> TextVector(bool may_call) const;
  // Whether embedding the text pays, if the score then ranks this many unknown rows.
  bool TextPays(double rows) const;
  // What embedding this many frames costs, in tests. None if it cannot pay, or nobody knows.
  std::optional<double> TestsToEmbed(double frames, std::size_t unknown_rows) const;
  bool FitsBudget(double seconds) const;

  const node::ProxyScore& source_;
  const std::optional<double> seconds_per_test_;
  FrameRows& table_;
  QueryContext& context_;
};

}  // namespace viva
