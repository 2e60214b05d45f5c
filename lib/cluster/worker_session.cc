#include "cluster/worker_session.h"

#include <algorithm>
#include <map>

#include "core/column_builder.h"
#include "core/status.h"
#include "core/values.h"
#include "files/content_hash.h"
#include "media/format1.h"

namespace viva {
namespace {

std::size_t PixelsOf(const Frame& frame) { return std::size_t{1} * frame.width() * frame.height(); }

// The videos of a request last no longer than it does, so open segments are kept by the video's id,
// and no reader is kept.
class WorkerFrameProvider final : public FrameProvider {
 public:
  WorkerFrameProvider(LruCache<std::int64_t, OpenSegment>& open, const Gpu* gpu, VideoSource source,
                      std::shared_ptr<QueryMetrics> metrics)
      : FrameProvider(std::make_shared<ReaderPool>(0), std::move(source), std::move(metrics)),
        open_(open),
        gpu_(gpu) {}

 private:
  using FrameProvider::Open;
  absl::StatusOr<std::unique_ptr<FrameReader>> Open(const Video& video,
                                                    const Rows& frames) override {
    // Each request brings other fragments of a recording.
    LruCache<std::int64_t, OpenSegment> once(1);
    ASSIGN_OR_RETURN(const auto segment, (video.recording ? once : open_).Get(video.id, [&] {
      return OpenFrames(video, source_);
    }));
    segment->WillRead(frames);
    return NewReader(video, *segment, gpu_);
  }

  LruCache<std::int64_t, OpenSegment>& open_;
  const Gpu* gpu_;
};

// Decodes the frames of a request's rows as they are needed, so that only one batch's are in
// memory. With `kept`, it reuses the frames in that cache, and adds those that it decodes.
class RequestFrames {
 public:
  RequestFrames(const CallRows& rows, bool looks_back, CallContext& context, FrameCache* kept)
      : rows_(rows), looks_back_(looks_back), context_(context), kept_(kept) {
    for (std::uint32_t row = 0; row < rows.frames.size(); ++row) {
      for (const std::int64_t handle : {FirstFrameOf(row), rows.frames[row]}) {
        FramePtr found = kept ? kept->Find(KeyOf(handle)) : nullptr;
        if (found)
          frames_[handle] = std::move(found);
        else
          undecoded_[FromHandle(handle).video_id].push_back(FromHandle(handle).frame_number);
      }
    }
    for (auto& [video, numbers] : undecoded_) SortDistinct(numbers);
  }

  // Batches must come in the order of their frames.
  const Frames& For(const Rows& batch) {
    if (rows_.frames.empty()) return frames_;
    absl::erase_if(frames_,
                   [&](const auto& frame) { return frame.first < FirstFrameOf(batch[0]); });
    const std::int64_t last = rows_.frames[batch.back()];
    Frames fresh;
    if (stream_) stream_->ReadUntil(last, fresh);
    while (!undecoded_.empty() && undecoded_.begin()->first <= FromHandle(last).video_id) {
      const auto next = undecoded_.extract(undecoded_.begin());
      stream_.emplace(*context_.frames, *context_.catalog->FindVideo(next.key()), next.mapped())
          .ReadUntil(last, fresh);
    }
    for (const auto& [handle, frame] : fresh) {
      if (kept_ && frame.ok() && *frame) kept_->Add(KeyOf(handle), *frame);
    }
    frames_.merge(fresh);
    return frames_;
  }

 private:
  std::int64_t FirstFrameOf(std::uint32_t row) const {
    return looks_back_ ? rows_.EarlierFrame(row) : rows_.frames[row];
  }
  FrameCache::Key KeyOf(std::int64_t handle) const {
    const FrameRef frame = FromHandle(handle);
    return {context_.catalog->FindVideo(frame.video_id)->segment.id, frame.frame_number};
  }

  const CallRows& rows_;
  const bool looks_back_;
  CallContext& context_;
  FrameCache* const kept_;
  std::map<std::int64_t, Rows> undecoded_;  // By video, for videos that have no stream yet.
  std::optional<FrameStream> stream_;
  Frames frames_;
};

}  // namespace

FramePtr FrameCache::Find(Key key) const {
  const MutexLock lock(mutex_);
  const auto found = frames_.find(key);
  return found == frames_.end() ? nullptr : found->second;
}

void FrameCache::Add(Key key, const FramePtr& frame) {
  const MutexLock lock(mutex_);
  if (!frames_.try_emplace(key, frame).second) return;
  oldest_first_.push_back(key);
  for (pixels_ += PixelsOf(*frame); pixels_ > most_pixels_; oldest_first_.pop_front())
    pixels_ -= PixelsOf(*frames_.extract(oldest_first_.front()).mapped());
}

absl::StatusOr<WorkerResponse> Examine(WorkerRequest::Kind kind, const std::string& source,
                                       Files& files, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const auto bytes, files.Open(source));
  WorkerResponse found{.stamp = bytes->stamp(), .validator = std::string(bytes->validator())};
  if (kind == WorkerRequest::Kind::kSample) {
    ASSIGN_OR_RETURN(found.indexed.segment.sample, SampleOf(*bytes));
    return found;
  }
  const auto hashing =
      std::make_shared<HashingSource>(bytes, [&] { return files.network().CheckStop(); });
  // The sample of a small file is its digest.
  const bool is_small = found.stamp.size <= kHashWholeUpTo;
  if (kind != WorkerRequest::Kind::kDigest) {
    ASSIGN_OR_RETURN(
        found.other_tracks,
        IndexTracks(is_small || kind == WorkerRequest::Kind::kReindex ? bytes : hashing, stop));
    found.indexed = std::move(found.other_tracks.front());
    found.other_tracks.erase(found.other_tracks.begin());
    if (kind == WorkerRequest::Kind::kReindex)
      found.was_misread = WasMisreadByFormat1(bytes).value_or(false);
    if (is_small || kind == WorkerRequest::Kind::kReindex) return found;
  }
  ASSIGN_OR_RETURN(found.indexed.segment.digest, hashing->Digest());
  return found;
}

absl::Status WorkerSession::Call(const std::shared_ptr<Function>& function,
                                 const WorkerRequest& request,
                                 const std::shared_ptr<const Catalog>& catalog, const Gpus& gpus,
                                 WorkerResponse& response) {
  const Signature& signature = function->signature();
  const CallRows& rows = request.rows;
  const auto metrics = std::make_shared<QueryMetrics>();
  const Gpu* gpu = signature.on_gpu && !rows.edits ? gpus[0].get() : nullptr;
  CallContext context{catalog,
                      video_source_,
                      metrics,
                      Measurements(),
                      nullptr,
                      std::make_unique<WorkerFrameProvider>(open_, gpu, video_source_, metrics),
                      Sounds(*catalog, video_source_, metrics.get()),
                      intermediates_};
  LocalExecutor executor(signature.name, function, context);
  RETURN_IF_ERROR(executor.Prepare());

  Rows order = RowRange(0, rows.size);
  if (!rows.frames.empty())
    std::ranges::stable_sort(order, {}, [&](std::uint32_t row) { return rows.frames[row]; });
  RequestFrames frames(rows, signature.looks_back, context,
                       request.keeps_frames ? &kept_ : nullptr);
  ColumnBuilder values(signature.returns);
  Rows answered;
  for (std::size_t begin = 0; begin < rows.size; begin += signature.batch_size) {
    const Rows batch(order.data() + begin,
                     order.data() + std::min(rows.size, begin + signature.batch_size));
    executor.Run(rows.Take(batch), frames.For(batch),
                 [&](const Rows& places, const absl::StatusOr<Column>& results, bool) {
                   for (const std::uint32_t place : places)
                     results.ok() ? answered.push_back(batch[place])
                                  : response.faults.push_back({batch[place], results.status()});
                   if (results.ok()) values.Append(*results);
                 });
  }
  response.values = std::move(values).Finish().Spread(answered, rows.size);

  QueryMetrics::NodeWork work = metrics->work();
  response.calls = work.stats.calls[signature.name];
  response.frames_decoded = work.stats.frames_decoded;
  response.bytes_fetched = work.stats.bytes_fetched;
  response.load_seconds = work.functions[signature.name].load_seconds;
  response.call_seconds = work.functions[signature.name].seconds;
  response.decoding_seconds = work.decoding_seconds;
  response.pictures_encoded = work.stats.pictures_encoded;
  response.encoding_seconds = work.encoding_seconds;
  std::ranges::copy(metrics->findings().damage, std::back_inserter(response.damage));
  return absl::OkStatus();
}

}  // namespace viva
