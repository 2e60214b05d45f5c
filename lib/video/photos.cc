#include "video/photos.h"

#include <algorithm>
#include <ranges>

#include "core/status.h"
#include "core/values.h"
#include "files/content_hash.h"
#include "files/sources.h"
#include "files/url.h"
#include "media/indexer.h"
#include "video/video_source.h"
#include "vision/image_frame.h"

namespace viva {
namespace {

absl::Status Check(const Photo& photo) {
  if (const auto& box = photo.box; box && !(0 <= box->x1 && box->x1 < box->x2 && box->x2 <= 1 &&
                                            0 <= box->y1 && box->y1 < box->y2 && box->y2 <= 1)) {
    return QueryError("a box is (x1, y1, x2, y2) in fractions of the picture, from 0 to 1");
  }
  if (const auto* path = std::get_if<std::filesystem::path>(&photo.source);
      path && IsUrl(path->native()))
    return QueryError("a photo is a local file, and not a URL");
  const Image* image = std::get_if<Image>(&photo.source);
  if (image && (image->width < 1 || image->height < 1 || !image->rgb || image->gpu))
    return QueryError("an image to enroll has no pixels in the host's memory");
  if (image && photo.time) return QueryError("a time goes with a video, not with pixels");
  return absl::OkStatus();
}

absl::StatusOr<std::uint32_t> FrameAt(const Timeline& timeline, std::optional<double> time) {
  if (!time) {
    if (timeline.frames() == 1) return 0;
    return QueryError("it is a video; give the time at which the face is seen");
  }
  const double duration = timeline.Time(timeline.frames());
  if (!(*time >= 0 && *time <= duration))
    return QueryError("the time must lie between 0 and ", duration, " seconds");
  const auto frames =
      std::views::iota(std::uint32_t{0}, static_cast<std::uint32_t>(timeline.frames()));
  const auto has_begun = [&](std::uint32_t frame) {
    return timeline.Time(frame) <= *time + kTimeSlack;
  };
  return *std::ranges::prev(std::ranges::partition_point(frames, has_begun));
}

}  // namespace

absl::Status CheckHasPicture(const Segment& segment) {
  return segment.has_picture() ? absl::OkStatus()
                               : MediaError("it is sound alone, and has no picture");
}

absl::StatusOr<OpenedFile> OpenMedia(const std::string& path, const VideoSource& video_source) {
  OpenedFile file;
  ASSIGN_OR_RETURN(const auto source, OpenFile(path));
  // Indexing reads the whole file, which an ingested video is spared.
  ASSIGN_OR_RETURN(const std::optional<Segment> known,
                   video_source.segments->FindByStamp(KeyOfStamp(path, source->stamp())));
  if (known) {
    RETURN_IF_ERROR(CheckHasPicture(*known));
    const Video video{0, path, source->stamp(), *known};
    ASSIGN_OR_RETURN(file.timeline, LoadTimeline(video, video_source));
    ASSIGN_OR_RETURN(file.reader, OpenFrameReader(video, video_source));
    return file;
  }
  ASSIGN_OR_RETURN(const IndexedSegment indexed, IndexSegment(source));
  RETURN_IF_ERROR(CheckHasPicture(indexed.segment));
  std::optional<Timeline> timeline = Timeline::Unpack(indexed.index.timeline);
  std::optional<PacketIndex> packets = PacketIndex::Unpack(indexed.index.packets);
  if (!timeline || !packets) return MediaError("it is too long to index");
  file.timeline = *std::move(timeline);
  ASSIGN_OR_RETURN(const OpenSegment opened, OpenSegment::Open(source, *std::move(packets)));
  ASSIGN_OR_RETURN(file.reader, opened.NewReader());
  return file;
}

absl::StatusOr<std::vector<NamedPhoto>> ListPhotos(std::span<const Photo> photos) {
  std::vector<NamedPhoto> listed;
  for (const Photo& photo : photos) {
    RETURN_IF_ERROR(Check(photo));
    const auto* source = std::get_if<std::filesystem::path>(&photo.source);
    if (!source) {
      listed.push_back({absl::StrCat("image ", &photo - photos.data() + 1), photo});
      continue;
    }
    const absl::StatusOr<Listing> listing = ListFiles(source->string());
    RETURN_IF_ERROR(Prefixed(listing.status(), "cannot read ", source->string(), ": "));
    for (const std::string& path : listing->files) {
      listed.push_back({photo.time ? absl::StrCat(path, " at ", *photo.time, " s") : path,
                        {path, photo.time, photo.box}});
    }
  }
  return listed;
}

absl::StatusOr<FramePtr> ReadPhoto(const Photo& photo, const VideoSource& video_source) {
  if (const Image* image = std::get_if<Image>(&photo.source)) return FrameOf(*image);
  ASSIGN_OR_RETURN(const OpenedFile file,
                   OpenMedia(std::get<std::filesystem::path>(photo.source).string(), video_source));
  ASSIGN_OR_RETURN(const std::uint32_t frame, FrameAt(file.timeline, photo.time));
  file.reader->Plan({frame});
  ASSIGN_OR_RETURN(const FrameReader::Decoded decoded, file.reader->Next());
  if (decoded.damaged) return MediaError("the picture is damaged");
  return decoded.frame;
}

}  // namespace viva
