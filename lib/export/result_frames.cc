// Result::Decode and Footage::Decode. They have threads of their own, since a result outlives its
// database.

#include <algorithm>
#include <atomic>
#include <future>
#include <map>

#include "core/monitor.h"
#include "core/status.h"
#include "core/values.h"
#include "export/frame_locator.h"
#include "video/frame_provider.h"
#include "video/video_source.h"
#include "vision/edits.h"
#include "viva/footage.h"

namespace viva {
namespace {

using Images = std::vector<std::optional<Image>>;

absl::Status TooLarge(std::size_t frames) {
  return QueryError(
      "these ", frames, " frames would take over ", kMaxDecodedBytes >> 30,
      " GiB of memory, which is the limit; leave the image column out, or add a LIMIT");
}

// Shares out the GOPs that hold the frames among threads.
class FrameFetch {
 public:
  FrameFetch(const internal::ResultData& data, std::span<const FrameRef> frames)
      : data_(data), locator_(data), frames_(frames), images_(frames.size()) {}

  absl::StatusOr<Images> Run(Monitor& monitor, std::vector<std::string>& warnings) && {
    RETURN_IF_ERROR(FindGops());
    monitor.progress.total = std::ssize(frames_);
    absl::Status status = monitor.Poll();
    std::vector<std::future<absl::Status>> threads;
    while (status.ok() && threads.size() < std::min(data_.threads, gops_.size()))
      threads.push_back(std::async(std::launch::async, [this] { return Work(); }));
    for (std::future<absl::Status>& thread : threads) {
      while (thread.wait_for(Monitor::kInterval) == std::future_status::timeout) {
        monitor.progress.done = done_;
        status.Update(monitor.Poll());
        if (status.ok()) continue;
        is_over_ = true;
        locator_.video_source().files->network().Stop();
      }
      status.Update(thread.get());
    }
    RETURN_IF_ERROR(status);
    std::ranges::move(metrics_->warnings(), std::back_inserter(warnings));
    return std::move(images_);
  }

 private:
  using Places = std::map<std::uint32_t, Rows>;  // The indexes in frames_ of each frame number.

  struct Gop {
    const Video* video;
    Rows numbers;
  };

  absl::Status FindGops() {
    std::int64_t bytes = 0;
    for (std::uint32_t i = 0; i < frames_.size(); ++i) {
      const FrameRef& frame = frames_[i];
      ASSIGN_OR_RETURN(const Video* video, locator_.VideoOf(frame));
      places_[video][frame.frame_number].push_back(i);
      // The size of an edited frame is known only once it is made.
      if (frame.edits.empty())
        bytes += std::int64_t{3} * video->segment.width * video->segment.height;
    }
    if (bytes > kMaxDecodedBytes) return TooLarge(frames_.size());
    for (const auto& [video, places] : places_) {
      ASSIGN_OR_RETURN(const Timeline timeline, LoadTimeline(*video, locator_.video_source()));
      std::int64_t end_of_gop = 0;
      for (const auto& [number, unused] : places) {
        if (number >= end_of_gop) gops_.push_back({video});
        end_of_gop = timeline.EndOfGop(number);
        gops_.back().numbers.push_back(number);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Work() {
    absl::Status status = Catching(kMediaError, [&]() -> absl::Status {
      for (std::size_t i = next_gop_++; i < gops_.size() && !is_over_; i = next_gop_++)
        RETURN_IF_ERROR(Decode(gops_[i]));
      return absl::OkStatus();
    });
    if (!status.ok()) is_over_ = true;
    return status;
  }

  absl::Status Decode(const Gop& gop) {
    FrameStream stream(provider_, *gop.video, gop.numbers);
    for (const std::uint32_t number : gop.numbers) {
      if (is_over_) break;
      Frames one;
      stream.ReadUntil(ToHandle({gop.video->id, number}), one);
      ASSIGN_OR_RETURN(const FramePtr frame, one.begin()->second);
      const Rows& copies = places_.at(gop.video).at(number);
      done_ += std::ssize(copies);
      if (!frame) continue;
      for (const std::uint32_t place : copies) {
        ASSIGN_OR_RETURN(const FramePtr edited, ApplyEdits(frame, frames_[place].edits));
        ASSIGN_OR_RETURN(images_[place], edited->ToImage());
        bytes_ += std::int64_t{3} * edited->width() * edited->height();
        if (bytes_ > kMaxDecodedBytes) return TooLarge(frames_.size());
      }
    }
    return absl::OkStatus();
  }

  const internal::ResultData& data_;
  const FrameLocator locator_;
  const std::span<const FrameRef> frames_;
  std::map<const Video*, Places> places_;
  std::vector<Gop> gops_;
  const std::shared_ptr<QueryMetrics> metrics_ = std::make_shared<QueryMetrics>();
  FrameProvider provider_{std::make_shared<ReaderPool>(data_.threads), locator_.video_source(),
                          metrics_};
  Images images_;
  std::atomic<std::size_t> next_gop_ = 0;
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<std::int64_t> bytes_ = 0;
  std::atomic<bool> is_over_ = false;
};

}  // namespace

absl::StatusOr<Images> Result::Decode(std::span<const FrameRef> frames,
                                      const RunOptions& options) const {
  std::vector<std::string> warnings;
  return Footage(*this).Decode(frames, warnings, options);
}

absl::StatusOr<Images> Footage::Decode(std::span<const FrameRef> frames,
                                       std::vector<std::string>& warnings,
                                       const RunOptions& options) const {
  Monitor monitor(options, {});
  return Catching(kMediaError, [&] { return FrameFetch(data(), frames).Run(monitor, warnings); });
}

}  // namespace viva
