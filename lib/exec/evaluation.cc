#include "exec/evaluation.h"

#include <algorithm>

#include "exec/video_access.h"

namespace viva {
namespace {

Terms TermsOf(const step::Evaluate& step) {
  Terms terms = step.outputs;
  if (step.filter) terms.push_back(step.filter);
  return terms;
}

}  // namespace

Evaluation::Evaluation(step::Evaluate evaluate, std::shared_ptr<const Catalog> snapshot,
                       Store& opened, std::shared_ptr<Tally> counts, std::size_t threads)
    : step(std::move(evaluate)),
      catalog(std::move(snapshot)),
      store(opened),
      tally(std::move(counts)),
      ranking(TermsOf(step)),
      call_terms_(CallsIn(TermsOf(step))),
      most_idle_readers_(threads) {
  for (const TermPtr& call : call_terms_) {
    calls_.try_emplace(call->id, *call);
    batch_size = std::max<std::size_t>(batch_size, call->function->signature().batch_size);
    (call->reads_pixels() ? calls_with_pixels : calls_without_pixels) = true;
  }
}

absl::StatusOr<std::unique_ptr<FrameReader>> Evaluation::BorrowReader(const Video& video) {
  {
    const std::scoped_lock lock(mutex_);
    const auto idle = std::ranges::find_if(
        idle_readers_, [&](const auto& entry) { return entry.first == &video; });
    if (idle != idle_readers_.end()) {
      std::unique_ptr<FrameReader> reader = std::move(idle->second);
      idle_readers_.erase(idle);
      return reader;
    }
  }
  return OpenFrameReader(video, &store.segments);
}

void Evaluation::ReturnReader(const Video& video, std::unique_ptr<FrameReader> reader) {
  const std::scoped_lock lock(mutex_);
  idle_readers_.emplace_back(&video, std::move(reader));
  if (idle_readers_.size() > most_idle_readers_) idle_readers_.erase(idle_readers_.begin());
}

}  // namespace viva
