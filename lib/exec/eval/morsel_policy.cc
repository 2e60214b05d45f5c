#include "exec/eval/morsel_policy.h"

#include <algorithm>

namespace viva {

CallTraits::CallTraits(const ExprList& calls) {
  for (const ExprPtr& call : calls) {
    const Signature& signature = call->function->signature();
    batch_size = std::max<std::size_t>(batch_size, signature.batch_size);
    if (signature.service) service_concurrency += signature.service->concurrency;
    (call->reads_pixels() ? with_pixels : without_pixels) = true;
    looks_back |= signature.looks_back;
    looks_between_rows |= signature.looks_between_rows;
    is_serial |= signature.batch_size > 1 && (!signature.thread_safe || signature.on_gpu);
  }
}

std::size_t MorselPolicy::RowsFor(const Video* video, const Load& load) const {
  // Long enough to fill the batches of predicates that few rows reach, yet short enough to share.
  constexpr double kMorselSeconds = 0.2;
  constexpr std::size_t kMostRows = 256;
  constexpr std::size_t kUsualPixels = 32 << 20;
  constexpr std::size_t kMostPixels = 256 << 20;
  // Morsels start small: the order of predicates is still being learnt, and a LIMIT may be near.
  std::size_t rows = std::min(kMostRows, load.rows_computed / 4 / load.threads);
  if (load.has_services) rows = 0;  // One batch, since a morsel waits for each in turn.
  if (static_cast<double>(rows) * load.seconds_per_row > kMorselSeconds)
    rows = static_cast<std::size_t>(kMorselSeconds / load.seconds_per_row);
  // A morsel is whole batches, unless its frames are huge.
  const std::size_t pixels = std::max<std::size_t>(1, PixelsOf(video));
  const std::size_t batches =
      std::max<std::size_t>(1, std::min(rows, kUsualPixels / pixels) / calls_.batch_size);
  rows = std::clamp<std::size_t>(kMostPixels / pixels, 1, batches * calls_.batch_size);
  // A round of a search may have too few rows to give each core a batch. Smaller batches then beat
  // idle cores, unless their calls would run one at a time anyway.
  const std::size_t sharers = calls_.is_serial || load.has_services ? 1 : load.idle_threads;
  return std::min(rows, (load.unclaimed_rows + sharers - 1) / sharers);
}

}  // namespace viva
