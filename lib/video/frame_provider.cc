#include "video/frame_provider.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "core/stopwatch.h"
#include "core/values.h"
#include "media/frame_reader.h"

namespace viva {
namespace {

// Each GPU's decoder is compared with the CPU's once in a process, for each codec and size.
bool IsDecoderRight(const Gpu& gpu, const Video& video, const OpenSegment& frames) {
  static Mutex mutex;
  static std::map<std::tuple<int, std::string, int, int>, bool> verdicts;
  const Segment& segment = video.segment;
  // A GPU gains nothing on one frame. A HEIC never reaches it, and so would pass for any video.
  if (segment.frames == 1) return false;
  const MutexLock lock(mutex);
  const auto [verdict, is_new] =
      verdicts.try_emplace({gpu.index(), segment.codec, segment.width, segment.height});
  if (is_new) verdict->second = DecodesLikeCpu(frames, segment.frames, gpu);
  return verdict->second;
}

}  // namespace

std::unique_ptr<FrameReader> ReaderPool::TakeIdle(const Video& video) {
  const MutexLock lock(mutex_);
  const auto idle = std::ranges::find(idle_, &video, &Entry::first);
  if (idle == idle_.end()) return nullptr;
  std::unique_ptr<FrameReader> reader = std::move(idle->second);
  idle_.erase(idle);
  return reader;
}

absl::StatusOr<std::unique_ptr<FrameReader>> ReaderPool::NewReader(const Video& video,
                                                                   const VideoSource& source,
                                                                   QueryMetrics& metrics) {
  ASSIGN_OR_RETURN(const auto frames,
                   open_.Get(&video, [&] { return OpenFrames(video, source, &metrics); }));
  const Gpu* gpu = gpus_.empty() ? nullptr : gpus_[next_gpu_++ % gpus_.size()].get();
  return viva::NewReader(video, *frames,
                         gpu && IsDecoderRight(*gpu, video, *frames) ? gpu : nullptr);
}

void ReaderPool::Put(const Video& video, std::unique_ptr<FrameReader> reader) {
  const MutexLock lock(mutex_);
  idle_.emplace_back(&video, std::move(reader));
  if (idle_.size() > capacity_) idle_.erase(idle_.begin());
}

absl::StatusOr<std::unique_ptr<FrameReader>> FrameProvider::Open(const Video& video, const Rows&) {
  return readers_->NewReader(video, source_, *metrics_);
}

std::unique_ptr<FrameReader> FrameProvider::Open(const Video& video, StoredFrames stored) {
  return std::move(stored).Open(video, source_, *metrics_);
}

void FrameProvider::RecordDecoding(const Video* video, std::string_view stored_edits,
                                   FrameReader::Work work, double seconds) const {
  if (video) measurements_.NoteDecoding(video->segment, stored_edits, work.frames_decoded, seconds);
  metrics_->Account([&](QueryMetrics::NodeWork& node) { node.decoding_seconds += seconds; });
  metrics_->Count([&](Stats& stats) {
    stats.frames_decoded += work.frames_decoded;
    stats.bytes_fetched += work.bytes_read;
  });
}

FrameStream::FrameStream(FrameProvider& provider, const Video& video, Rows frames,
                         std::optional<StoredFrames> stored)
    : provider_(&provider),
      video_(&video),
      stored_edits_(stored ? stored->edits : ""),
      remaining_(frames.rbegin(), frames.rend()) {
  reader_ = stored ? provider.Open(video, *std::move(stored)) : provider.readers_->TakeIdle(video);
  if (!*reader_) reader_ = provider.Open(video, frames);
  if (reader_.ok()) (*reader_)->Plan(std::move(frames));
}

absl::StatusOr<FramePtr> FrameStream::ReadNext() {
  const absl::StatusOr<FrameReader::Decoded> decoded = (*reader_)->Next();
  if (!decoded.ok()) return (reader_ = Unreadable(*video_, decoded.status())).status();
  if (decoded->damaged)
    RecordDamage(*video_, remaining_.back(), provider_->source_, *provider_->metrics_);
  return decoded->frame;
}

void FrameStream::ReadUntil(std::int64_t last, Frames& frames,
                            absl::FunctionRef<absl::Status()> poll) {
  if (done()) return;
  const Stopwatch watch;
  for (; !done() && ToHandle({video_->id, remaining_.back()}) <= last; remaining_.pop_back()) {
    const absl::Status obstacle = reader_.ok() ? poll() : reader_.status();
    frames[ToHandle({video_->id, remaining_.back()})] = obstacle.ok() ? ReadNext() : obstacle;
  }
  if (!reader_.ok()) return;

  const FrameReader::Work work = (*reader_)->TakeWork();
  const double seconds =
      provider_->SecondsOf(*video_, stored_edits_, work.frames_decoded, watch.seconds());
  provider_->RecordDecoding(video_, stored_edits_, work, seconds);
  if (!done()) return;
  // A stream lasts as long as its whole job, so a stored image's file is closed here.
  std::unique_ptr<FrameReader> reader = std::move(*reader_);
  if (stored_edits_.empty()) provider_->readers_->Put(*video_, std::move(reader));
}

}  // namespace viva
