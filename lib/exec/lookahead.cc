#include "exec/lookahead.h"

#include <algorithm>
#include <utility>

namespace viva {
namespace {

constexpr std::int64_t kMostBytesAhead = 64 << 20;

}  // namespace

struct Lookahead::Wish {
  enum class State : std::uint8_t { kWaiting, kAsked, kUsed };

  std::shared_ptr<const ByteSource> source;
  std::vector<ByteRange> ranges;
  std::int64_t bytes = 0;
  State state = State::kWaiting;
};

Lookahead::Lookahead(Archive archive, std::size_t most_tasks)
    : archive_(std::move(archive)),
      most_tasks_(most_tasks),
      most_bytes_(std::min(kMostBytesAhead, archive_.files->manager().cache().most_bytes() / 4)) {}

std::shared_ptr<Lookahead::Wish> Lookahead::WishFor(const Video& video,
                                                    std::span<const std::uint32_t> frames) {
  bool is_first = false;
  const auto mapped = videos_.Get(&video, [&] {
    is_first = true;
    return MapVideo(video, archive_);
  });
  if (!mapped.ok()) return nullptr;
  Wish wish{(*mapped)->source, (*mapped)->RangesFor(frames, is_first)};
  for (const auto [begin, end] : wish.ranges) wish.bytes += end - begin;
  return std::make_shared<Wish>(std::move(wish));
}

void Lookahead::Add(const std::vector<std::shared_ptr<Wish>>& wishes) {
  if (wishes.empty()) return;
  std::unique_lock lock(mutex_);
  has_had_any_ = true;
  waiting_.insert(waiting_.end(), wishes.begin(), wishes.end());
  Refill(lock);
}

void Lookahead::Use(Wish& wish) {
  std::unique_lock lock(mutex_);
  if (std::exchange(wish.state, Wish::State::kUsed) == Wish::State::kAsked) {
    --tasks_ahead_;
    bytes_ahead_ -= wish.bytes;
  }
  // Asking for many at once lets neighbours share a request.
  if (HasRoom(2)) Refill(lock);
}

bool Lookahead::IsHungry() const {
  const std::scoped_lock lock(mutex_);
  return has_had_any_ && waiting_.empty() && HasRoom(1);
}

bool Lookahead::HasRoom(int share) const {
  return tasks_ahead_ * share < most_tasks_ && bytes_ahead_ * share < most_bytes_;
}

void Lookahead::Refill(std::unique_lock<std::mutex>& lock) {
  std::vector<Wish> by_source;
  for (; !waiting_.empty() && HasRoom(1); waiting_.pop_front()) {
    Wish& wish = *waiting_.front();
    if (wish.state != Wish::State::kWaiting) continue;
    wish.state = Wish::State::kAsked;
    ++tasks_ahead_;
    bytes_ahead_ += wish.bytes;
    if (by_source.empty() || by_source.back().source.get() != wish.source.get())
      by_source.push_back({wish.source});
    std::ranges::copy(wish.ranges, std::back_inserter(by_source.back().ranges));
  }
  lock.unlock();
  for (const Wish& merged : by_source) merged.source->WillRead(merged.ranges);
}

}  // namespace viva
