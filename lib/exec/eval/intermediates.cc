#include "exec/eval/intermediates.h"

#include "core/monitor.h"
#include "core/status.h"

namespace viva {
namespace {

// Some hundreds of pictures, which is more than the morsels under way have.
constexpr std::size_t kMostIntermediateBytesHeld = std::size_t{128} << 20;

}  // namespace

bool Intermediates::Has(const IntermediateKey& key) const {
  if (cache_ && cache_->Has(key)) return true;
  const std::shared_ptr<Claims::Claim> claim = claims_.For(key.name());
  const std::unique_lock reading(claim->mutex, std::try_to_lock);
  return reading && claim->intermediate;
}

absl::StatusOr<Intermediate> Intermediates::Get(
    const IntermediateKey& key, const std::atomic<bool>& cancelled,
    absl::FunctionRef<absl::StatusOr<Intermediate>()> encode) {
  const std::shared_ptr<Claims::Claim> claim = claims_.For(key.name());
  std::unique_lock encoding(claim->mutex, std::defer_lock);
  while (!encoding.try_lock_for(Monitor::kInterval)) {
    if (cancelled) return Stopped();
  }
  if (claim->intermediate) return claim->intermediate;
  // What is stored is quick to read again, and so is not held.
  if (Intermediate stored = cache_ ? cache_->Get(key) : nullptr) return stored;
  ASSIGN_OR_RETURN(claim->intermediate, encode());
  if (!claim->intermediate) return nullptr;
  if (cache_) cache_->Put(key, *claim->intermediate);
  Hold({claim, claim->intermediate->size()});
  return claim->intermediate;
}

void Intermediates::Hold(Held held) {
  const MutexLock lock(mutex_);
  held_bytes_ += held.bytes;
  held_.push_back(std::move(held));
  for (; held_bytes_ > kMostIntermediateBytesHeld && held_.size() > 1; held_.pop_front())
    held_bytes_ -= held_.front().bytes;
}

}  // namespace viva
