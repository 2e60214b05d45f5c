#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "exec/search/activity.h"
#include "exec/search/row_costs.h"
#include "stats/population.h"

namespace viva {

// The name of the score that says how busy a row looks.
inline constexpr std::string_view kActivityProxy = "activity";

// Whether the score is an embedding that ActivityProxy may compute for some of the frames.
inline bool IsSparseEmbedding(const node::ProxyScore& source) {
  return source.frame_vector && !source.text_vector;
}

// Decides whether looking at the footage cheaply pays for a sampler, and if so gives it the rows'
// Activity as a proxy score. Where the picture never stands still, it adds vectors for the sampler
// to fit: the thumbnails, and the embeddings of as many frames as pay.
class ActivityProxy {
 public:
  explicit ActivityProxy(const ScanParts& parts);

  // False if that can be told without reading anything.
  bool MayPay(const ProxyStakes& stakes);
  // Scores for `frames`, of which only the `open` ones may pass. It may test a few of those, to
  // learn what a test costs.
  absl::StatusOr<std::vector<ProxyScore>> Scores(std::span<const std::int64_t> frames,
                                                 const Rows& open, const ProxyStakes& stakes);
  // If only ProxyStakes::most_tests was against the last scores, the least that allows them.
  std::optional<double> tests_to_pay() const;

 private:
  // The seconds that the scores may take, whatever ProxyStakes::most_tests is.
  double Allowance(double seconds_of_calls, const ProxyStakes& stakes) const;
  absl::Status MeasureTests(std::span<const std::int64_t> rows);
  // The closest looks that take at most `allowance`. Null if there are none that are of use.
  const Looks* Affordable(double allowance) const;
  absl::StatusOr<ProxyScore> Embed(const node::ProxyScore& source,
                                   std::span<const std::int64_t> frames, const Looks& looks,
                                   double allowance);

  const node::Scan& scan_;
  const node::Evaluate test_;  // Its one output takes the calls that the scores are to spare.
  const ExprList calls_;
  const std::shared_ptr<FrameRows> table_;
  QueryContext& context_;
  double seconds_to_decode_ = 0;  // A row of a full scan. Until Scores has run, the most it can be.
  std::vector<Looks> choices_;    // The closest come first.
  std::optional<ProxyStakes> put_off_;  // Set while the scores wait for more tests in vain.
};

}  // namespace viva
