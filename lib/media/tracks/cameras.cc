#include "media/tracks/cameras.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "core/status.h"
#include "media/tracks/same_picture.h"

namespace viva {
namespace {

// Each costs a pass over the file.
constexpr std::size_t kMostCameras = 16;
// A rear camera may have a ninth of the front one's pixels. A thumbnail has far fewer.
constexpr std::int64_t kMostAreaRatio = 30;

// A photo, or a motion photo's few, beside a stream of `most` packets.
bool IsStill(const VideoStream& video, std::int64_t most) {
  constexpr std::int64_t kFew = 4;
  return video.packets == 1 ? most > 1 : video.packets <= kFew && video.packets * kFew <= most;
}

// Pictures that are a second or more apart, beside a stream of many more.
bool IsSparse(const VideoStream& video, std::int64_t most) {
  return video.packets * 5 <= most &&
         video.seconds >= 0.99 * static_cast<double>(video.packets - 1);
}

absl::StatusOr<IndexedPart> IndexCamera(const std::shared_ptr<const ByteSource>& source, int stream,
                                        const std::stop_token& stop) {
  StreamSurvey survey;
  ASSIGN_OR_RETURN(IndexedSegment indexed, IndexStream(source, stream, survey, stop));
  return IndexedPart{.indexed = std::move(indexed), .origin = survey.origin};
}

// Collects the cameras beside a container's main one.
class OtherCameras {
 public:
  OtherCameras(const std::shared_ptr<const ByteSource>& source, const VideoStream& main_stream,
               IndexedPart main, const std::stop_token& stop)
      : source_(source), stop_(stop), main_stream_(main_stream), main_(std::move(main)) {}

  // Streams must come largest first, so that a proxy comes after its original.
  absl::Status Consider(const VideoStream& video, std::int64_t most_packets) {
    const bool is_tiny = video.area > 0 && video.area < main_stream_.area / kMostAreaRatio;
    if (IsSparse(video, most_packets)) {
      if (video.area * 4 > main_stream_.area) PassOver(video, "it has only a picture now and then");
    } else if (video.is_grey && !main_stream_.is_grey) {
      PassOver(video, "it is grey, like a depth map or an alpha plane");
    } else if (++tried_ >= kMostCameras) {
      if (tried_ == kMostCameras) PassOver(video, "the file has too many; so are any others");
    } else {
      absl::StatusOr<IndexedPart> camera = IndexCamera(source_, video.index, stop_);
      if (camera.status().code() == kStopped) return camera.status();
      if (!camera.ok()) PassOver(video, camera.status().message());
      if (!camera.ok() || IsCopy(video, *camera)) return absl::OkStatus();
      if (is_tiny) PassOver(video, "it is as small as a thumbnail");
      if (!is_tiny) others_.try_emplace(video.index, video.area, *std::move(camera));
    }
    return absl::OkStatus();
  }

  // The main camera, and then the others in the container's order.
  std::vector<IndexedPart> Finish() && {
    std::vector<IndexedPart> cameras;
    cameras.push_back(std::move(main_));
    for (auto& [index, other] : others_) cameras.push_back(std::move(other.second));
    return cameras;
  }

 private:
  void PassOver(const VideoStream& video, std::string_view reason) {
    main_.indexed.segment.warnings.push_back(
        absl::StrCat("its video stream ", video.index, " is passed over, since ", reason));
  }

  // Whether the stream is a camera that has been taken, at another size.
  bool IsCopy(const VideoStream& video, const IndexedPart& camera) {
    const auto is_copy_of = [&](int index, std::int64_t area, const IndexedPart& taken) {
      if (area == video.area) return false;
      const PackedIndex& one = taken.indexed.index;
      const PackedIndex& other = camera.indexed.index;
      const Likeness likeness = area > video.area ? ComparePictures(source_, one, other)
                                                  : ComparePictures(source_, other, one);
      if (likeness == Likeness::kAlike || (likeness == Likeness::kSame && area < video.area))
        PassOver(video, absl::StrCat("it looks like stream ", index, " at another size"));
      return likeness != Likeness::kDifferent;
    };
    return is_copy_of(main_stream_.index, main_stream_.area, main_) ||
           std::ranges::any_of(others_, [&](const auto& other) {
             return is_copy_of(other.first, other.second.first, other.second.second);
           });
  }

  const std::shared_ptr<const ByteSource>& source_;
  const std::stop_token& stop_;
  const VideoStream main_stream_;
  IndexedPart main_;
  std::map<int, std::pair<std::int64_t, IndexedPart>> others_;  // With their areas, by stream.
  std::size_t tried_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<IndexedPart>> IndexCameras(
    const std::shared_ptr<const ByteSource>& source, absl::StatusOr<IndexedSegment> first,
    const StreamSurvey& survey, const std::stop_token& stop) {
  std::vector<VideoStream> videos = survey.videos;
  std::erase_if(videos, [&](const VideoStream& video) {
    return video.is_auxiliary && video.index != survey.indexed;
  });
  std::int64_t most = 0;
  for (const VideoStream& video : videos) most = std::max(most, video.area > 0 ? video.packets : 0);
  std::erase_if(videos, [&](const VideoStream& video) { return IsStill(video, most); });
  const auto merit = [&](const VideoStream& video) {
    return std::tuple(video.area > 0, !IsSparse(video, most), video.index == survey.indexed,
                      !video.is_grey, video.is_default, video.area);
  };
  const auto main = most > 1 ? std::ranges::max_element(videos, {}, merit) : videos.end();

  absl::StatusOr<IndexedPart> camera = IndexedPart{.origin = survey.origin};
  if (first.ok()) {
    camera->indexed = *std::move(first);
  } else {
    camera = first.status();
  }
  if (main != videos.end() && main->index != survey.indexed) {
    absl::StatusOr<IndexedPart> moving = IndexCamera(source, main->index, stop);
    if (moving.ok() || !camera.ok() || moving.status().code() == kStopped) {
      camera = std::move(moving);
    } else {
      camera->indexed.segment.warnings.push_back(absl::StrCat(
          "only its still picture is read. Its video is not, since ", moving.status().message()));
      return std::vector{*std::move(camera)};
    }
  }
  RETURN_IF_ERROR(camera.status());
  OtherCameras cameras(source, main == videos.end() ? VideoStream() : *main, *std::move(camera),
                       stop);
  if (main == videos.end() || survey.is_image) return std::move(cameras).Finish();
  videos.erase(main);
  std::ranges::stable_sort(videos, std::greater(), &VideoStream::area);
  for (const VideoStream& video : videos) {
    if (video.packets > 1) RETURN_IF_ERROR(cameras.Consider(video, most));
  }
  return std::move(cameras).Finish();
}

}  // namespace viva
