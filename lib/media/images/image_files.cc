#include "media/images/image_files.h"

#include <limits>
#include <utility>

#include "core/status.h"
#include "media/images/image_format.h"
#include "media/images/unread_kinds.h"

namespace viva {
namespace {

// What an image file's index has for its stream. No container has so many.
constexpr int kImageFileStream = std::numeric_limits<std::int32_t>::max();
constexpr ByteRange kHeadOfFile = {0, 1024};

const ImageFormat* FindImageFormat(std::string_view head) {
  for (const ImageFormat* format : {&kHeifFormat, &kTiffFormat, &kAnimatedWebpFormat}) {
    if (format->matches(head)) return format;
  }
  return nullptr;
}

IndexedSegment ToIndexedSegment(const ImageContents& contents) {
  Timeline timeline{.tick_den = 1000, .ticks = {0}};
  PacketIndex packets{.stream = kImageFileStream};
  for (const ImageContents::Entry& frame : contents.frames) {
    const std::int64_t number = std::ssize(packets.frames);
    if (number == 0 || frame.is_key) packets.keys.push_back(number);
    packets.frames.push_back(number);
    packets.offsets.push_back(frame.bytes.begin);
    packets.sizes.push_back(frame.bytes.end - frame.bytes.begin);
    packets.timestamps.push_back(frame.place);
    timeline.ticks.push_back(timeline.ticks.back() + frame.milliseconds);
  }
  timeline.keyframes = packets.keys;
  return {{.codec = avcodec_get_name(contents.codec),
           .width = contents.size.width,
           .height = contents.size.height,
           .frames = std::ssize(contents.frames),
           .duration = timeline.Time(timeline.frames()),
           .damage = contents.damage},
          {kIndexVersion, timeline.Pack(), packets.Pack()}};
}

}  // namespace

absl::StatusOr<std::optional<IndexedSegment>> IndexImageFile(
    const std::shared_ptr<const ByteSource>& source, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const std::string head, ReadRange(*source, kHeadOfFile));
  RETURN_IF_ERROR(RefuseUnreadKind(head));
  const ImageFormat* format = FindImageFormat(head);
  if (!format) return std::nullopt;
  ASSIGN_OR_RETURN(const std::optional<ImageContents> contents, format->list(source, stop));
  if (!contents) return std::nullopt;
  if (contents->frames.empty())
    return MediaError("it has no frames", contents->damage.empty() ? "" : ": ", contents->damage);
  return ToIndexedSegment(*contents);
}

bool IsOfImageFile(const PacketIndex& index) { return index.stream == kImageFileStream; }

absl::StatusOr<OpenSegment> OpenImageFile(std::shared_ptr<const ByteSource> source,
                                          PacketIndex index) {
  ASSIGN_OR_RETURN(const std::string head, ReadRange(*source, kHeadOfFile));
  const ImageFormat* format = FindImageFormat(head);
  if (!format) return MediaError("it is no longer the image that was indexed");
  return format->open(std::make_shared<const IndexedImage>(std::move(source), std::move(index)));
}

}  // namespace viva
