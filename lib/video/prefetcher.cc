#include "video/prefetcher.h"

#include <algorithm>
#include <utility>

namespace viva {
namespace {

constexpr std::int64_t kMostBytesAhead = 64 << 20;

}  // namespace

struct Prefetcher::Request {
  enum class State : std::uint8_t { kWaiting, kAsked, kUsed };

  std::shared_ptr<const ByteSource> source;
  std::vector<ByteRange> ranges;
  std::int64_t bytes = 0;
  State state = State::kWaiting;
};

Prefetcher::Prefetcher(VideoSource video_source, std::size_t most_tasks)
    : video_source_(std::move(video_source)),
      most_tasks_(most_tasks),
      most_bytes_(
          std::min(kMostBytesAhead, video_source_.files->manager().cache().most_bytes() / 4)) {}

std::shared_ptr<Prefetcher::Request> Prefetcher::RequestFor(const Video& video,
                                                            std::span<const std::uint32_t> frames) {
  bool is_first = false;
  const auto mapped = videos_.Get(&video, [&] {
    is_first = true;
    return MapVideo(video, video_source_);
  });
  if (!mapped.ok()) return nullptr;
  Request request{(*mapped)->source, (*mapped)->RangesFor(frames, is_first)};
  for (const auto [begin, end] : request.ranges) request.bytes += end - begin;
  return std::make_shared<Request>(std::move(request));
}

void Prefetcher::Add(const std::vector<std::shared_ptr<Request>>& requests) {
  if (requests.empty()) return;
  MutexLock lock(mutex_);
  has_had_any_ = true;
  waiting_.insert(waiting_.end(), requests.begin(), requests.end());
  lock.unlock();
  Refill(1);
}

void Prefetcher::Use(Request& request) {
  MutexLock lock(mutex_);
  if (std::exchange(request.state, Request::State::kUsed) == Request::State::kAsked) {
    --tasks_ahead_;
    bytes_ahead_ -= request.bytes;
  }
  lock.unlock();
  Refill(2);  // Starting many at once lets neighbouring ranges share an HTTP request.
}

bool Prefetcher::WantsRequests() const {
  const MutexLock lock(mutex_);
  return has_had_any_ && waiting_.empty() && HasRoom(1);
}

bool Prefetcher::HasRoom(int share) const {
  return tasks_ahead_ * share < most_tasks_ && bytes_ahead_ * share < most_bytes_;
}

void Prefetcher::Refill(int share) {
  MutexLock lock(mutex_);
  if (!HasRoom(share)) return;
  std::vector<Request> by_source;
  for (; !waiting_.empty() && HasRoom(1); waiting_.pop_front()) {
    Request& request = *waiting_.front();
    if (request.state != Request::State::kWaiting) continue;
    request.state = Request::State::kAsked;
    ++tasks_ahead_;
    bytes_ahead_ += request.bytes;
    if (by_source.empty() || by_source.back().source.get() != request.source.get())
      by_source.push_back({request.source});
    std::ranges::copy(request.ranges, std::back_inserter(by_source.back().ranges));
  }
  lock.unlock();
  for (const Request& merged : by_source) merged.source->WillRead(merged.ranges);
}

}  // namespace viva
