#include "exec/evaluation.h"

#include <algorithm>

#include "exec/video_access.h"
#include "exec/zone_test.h"
#include "plan/steps.h"

namespace viva {

Evaluation::Call::Call(const TermPtr& term, const step::Evaluate& step)
    : key(*term), wanted{step.details.at(term->id), ZoneTestFor(step.filter, term)} {}

Evaluation::Evaluation(step::Evaluate evaluate, const QueryContext& context)
    : step(std::move(evaluate)),
      catalog(context.catalog),
      store(context.store),
      tally(context.tally),
      tables(context.tables),
      ranking(step.filter, step.outputs),
      sounds(*catalog, &store.segments, tally.get(), context.pool.size()),
      call_terms_(CallsIn(TermsOf(step))),
      most_idle_readers_(context.pool.size()) {
  for (const TermPtr& call : call_terms_) {
    calls_.try_emplace(call->id, call, step);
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
  return OpenFrameReader(video, &store.segments, tally.get());
}

void Evaluation::ReturnReader(const Video& video, std::unique_ptr<FrameReader> reader) {
  const std::scoped_lock lock(mutex_);
  idle_readers_.emplace_back(&video, std::move(reader));
  if (idle_readers_.size() > most_idle_readers_) idle_readers_.erase(idle_readers_.begin());
}

std::shared_ptr<Claims::Claim> Evaluation::ClaimFor(const Call& call, std::int64_t block) {
  const std::scoped_lock lock(mutex_);
  return blocks_[{&call, block}] = store.claims.For(absl::StrCat(call.key.digest, block));
}

bool Evaluation::IsFirstSight(const Call& call, std::int64_t block) {
  const std::scoped_lock lock(mutex_);
  return blocks_.try_emplace({&call, block}).second;
}

}  // namespace viva
