#include "exec/shift.h"

#include <algorithm>
#include <numeric>

#include "core/batch.h"
#include "core/status.h"
#include "core/stopwatch.h"
#include "core/values.h"
#include "files/content_hash.h"

namespace viva {
namespace {

std::size_t PixelsOf(const Frame& frame) { return std::size_t{1} * frame.width() * frame.height(); }

}  // namespace

FramePtr KeptFrames::Find(Key key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = frames_.find(key);
  return found == frames_.end() ? nullptr : found->second;
}

void KeptFrames::Add(Key key, const FramePtr& frame) {
  const std::scoped_lock lock(mutex_);
  if (!frames_.try_emplace(key, frame).second) return;
  oldest_first_.push_back(key);
  for (pixels_ += PixelsOf(*frame); pixels_ > most_pixels_; oldest_first_.pop_front())
    pixels_ -= PixelsOf(*frames_.extract(oldest_first_.front()).mapped());
}

absl::StatusOr<Delivery> Examine(Order::Kind kind, const std::string& source, Files& files,
                                 const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const auto bytes, files.Open(source));
  Delivery found{.stamp = bytes->stamp(), .validator = std::string(bytes->validator())};
  if (kind == Order::Kind::kSample) {
    ASSIGN_OR_RETURN(found.indexed.segment.sample, SampleOf(*bytes));
    return found;
  }
  const auto hashing =
      std::make_shared<HashingSource>(bytes, [&] { return files.network().CheckStop(); });
  // The sample of a small file is its digest.
  const bool is_small = found.stamp.size <= kHashWholeUpTo;
  if (kind == Order::Kind::kIndex) {
    ASSIGN_OR_RETURN(found.indexed, IndexSegment(is_small ? bytes : hashing, stop));
    if (is_small) return found;
  }
  ASSIGN_OR_RETURN(found.indexed.segment.digest, hashing->Digest());
  return found;
}

// One order's way through the decoder and the function.
class Shift::Run {
 public:
  Run(Shift& shift, Function& function, const Order& order, const Catalog& catalog, const Gpu* gpu,
      Delivery& delivery)
      : shift_(shift),
        function_(function),
        order_(order),
        rows_(order.rows),
        catalog_(catalog),
        gpu_(gpu),
        delivery_(delivery),
        sounds_(catalog, shift.archive_, &tally_) {}

  void Finish() && {
    Rows order = RowRange(0, rows_.size);
    if (!rows_.frames.empty()) {
      std::ranges::stable_sort(order, {}, [&](std::uint32_t row) { return rows_.frames[row]; });
      ListFrames();
    }
    Rows batch;
    for (const std::uint32_t row : order) {
      if (batch.empty() && !rows_.frames.empty())
        absl::erase_if(frames_, [&](const auto& frame) { return frame.first < FirstFrameOf(row); });
      if (rows_.frames.empty() || HasPixels(row)) batch.push_back(row);
      if (std::ssize(batch) == function_.signature().batch_size) Invoke(std::exchange(batch, {}));
    }
    if (!batch.empty()) Invoke(batch);

    // Rows that were not called are NULL.
    values_.push_back({1, {Column::Repeat(function_.signature().returns, {}, 1)}});
    Rows places(rows_.size, called_.size());
    for (std::uint32_t i = 0; i < called_.size(); ++i) places[called_[i]] = i;
    delivery_.values = Batch::Concatenate(values_).columns[0].Take(places);
    std::ranges::copy(tally_.damage(), std::back_inserter(delivery_.damage));
    delivery_.bytes_fetched += tally_.stats().bytes_fetched;
  }

 private:
  std::int64_t FirstFrameOf(std::uint32_t row) const {
    return function_.signature().looks_back ? rows_.EarlierFrame(row) : rows_.frames[row];
  }

  KeptFrames::Key KeyOf(std::int64_t handle) const {
    const FrameRef frame = FromHandle(handle);
    return {catalog_.FindVideo(frame.video_id)->segment.id, frame.frame_number};
  }

  void ListFrames() {
    for (std::uint32_t row = 0; row < rows_.size; ++row)
      undecoded_.insert(undecoded_.end(), {FirstFrameOf(row), rows_.frames[row]});
    std::ranges::sort(undecoded_);
    undecoded_.erase(std::ranges::unique(undecoded_).begin(), undecoded_.end());
    std::erase_if(undecoded_, [&](std::int64_t handle) {
      const FramePtr kept = order_.keeps_frames ? shift_.kept_.Find(KeyOf(handle)) : nullptr;
      if (kept) frames_[handle] = kept;
      return kept != nullptr;
    });
  }

  bool HasPixels(std::uint32_t row) {
    for (; !undecoded_.empty() && undecoded_.front() <= rows_.frames[row]; undecoded_.pop_front())
      frames_[undecoded_.front()] = Decode(undecoded_.front());
    const absl::StatusOr<FramePtr>& frame = frames_.at(rows_.frames[row]);
    if (!frame.ok()) delivery_.faults.emplace_back(row, frame.status());
    return frame.ok() && *frame;
  }

  absl::StatusOr<std::unique_ptr<FrameReader>> Open(const Video& video) {
    Rows numbers;
    for (const std::int64_t handle : undecoded_) {
      if (const FrameRef frame = FromHandle(handle); frame.video_id == video.id)
        numbers.push_back(frame.frame_number);
    }
    // Each order brings other fragments of a recording.
    Recent<std::int64_t, OpenSegment> own(1);
    ASSIGN_OR_RETURN(const auto source, (video.recording ? own : shift_.open_).Get(video.id, [&] {
      return OpenFrames(video, shift_.archive_);
    }));
    source->WillRead(numbers);
    ASSIGN_OR_RETURN(auto reader, NewReader(video, *source, gpu_));
    reader->Plan(std::move(numbers));
    return reader;
  }

  absl::StatusOr<FramePtr> Decode(std::int64_t handle) {
    const Video& video = *catalog_.FindVideo(FromHandle(handle).video_id);
    if (std::exchange(reading_, &video) != &video) reader_ = Open(video);
    RETURN_IF_ERROR(reader_.status());
    const Stopwatch watch;
    const absl::StatusOr<FrameReader::Decoded> decoded = (*reader_)->Next();
    const FrameReader::Work work = (*reader_)->TakeWork();
    delivery_.decoding_seconds += watch.seconds();
    delivery_.frames_decoded += work.frames_decoded;
    delivery_.bytes_fetched += work.bytes_read;
    if (!decoded.ok()) return (reader_ = Unreadable(video, decoded.status())).status();
    if (decoded->damaged) tally_.NoteDamage(FromHandle(handle));
    if (order_.keeps_frames && decoded->frame) shift_.kept_.Add(KeyOf(handle), decoded->frame);
    return decoded->frame;
  }

  // A batch that fails is tried again a row at a time, to find the row at fault.
  void Invoke(const Rows& batch) {
    const absl::StatusOr<CallInput> input =
        InputFor(function_.signature(), rows_.Take(batch), frames_, &sounds_, cancelled_);
    double seconds = 0;
    const absl::StatusOr<Column> values =
        input.ok() ? function_.Call(*input, seconds) : input.status();
    if (input.ok()) delivery_.calls += std::ssize(batch);
    delivery_.call_seconds += seconds;
    if (values.ok()) {
      values_.push_back({batch.size(), {*values}});
      called_.insert(called_.end(), batch.begin(), batch.end());
    } else if (batch.size() == 1) {
      delivery_.faults.emplace_back(batch[0], values.status());
    } else {
      for (const std::uint32_t row : batch) Invoke({row});
    }
  }

  Shift& shift_;
  Function& function_;
  const Order& order_;
  const CallRows& rows_;
  const Catalog& catalog_;
  const Gpu* gpu_;
  Delivery& delivery_;
  const std::atomic<bool> cancelled_ = false;
  Tally tally_;
  Sounds sounds_;

  std::deque<std::int64_t> undecoded_;  // In order.
  const Video* reading_ = nullptr;
  absl::StatusOr<std::unique_ptr<FrameReader>> reader_;
  Frames frames_;

  Rows called_;
  std::vector<Batch> values_;  // Of those rows.
};

absl::Status Shift::Call(Function& function, const Order& order, const Catalog& catalog,
                         const Gpus& gpus, Delivery& delivery) {
  const Stopwatch watch;
  const bool is_first = function.cost() == 0;
  RETURN_IF_ERROR(function.Prepare());
  if (is_first) delivery.load_seconds = watch.seconds();
  const bool on_gpu = function.signature().on_gpu && !order.rows.edits;
  Run(*this, function, order, catalog, on_gpu ? gpus[0].get() : nullptr, delivery).Finish();
  return absl::OkStatus();
}

}  // namespace viva
