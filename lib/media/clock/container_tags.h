#pragma once

#include <optional>
#include <string_view>

#include "core/segment.h"
#include "media/clock/dates.h"
#include "media/clock/file_part.h"
#include "media/ffmpeg.h"

namespace viva {

// What a container says of a recording, mostly in the tags that FFmpeg has read.
class ContainerTags {
 public:
  // `stream` is the picture or, failing that, the sound.
  ContainerTags(const FilePart& file, const AVFormatContext& format, const AVStream& stream)
      : file_(file), format_(format), stream_(stream) {}

  // QuickTime's date of the recording, which copies and edits keep.
  std::optional<WrittenDate> CreationDate() const;
  // A tag for the date, such as ©day, ICRD, DATE_RECORDED or those of ID3 and BWF.
  std::optional<WrittenDate> DateTag() const;
  // When the file was made, by its header.
  std::optional<WrittenDate> CreationTime() const;
  std::optional<double> Timecode() const;  // As in Capture.
  // The frames a second that an Android camera captured, whatever rate it stored them at.
  std::optional<double> CaptureRate() const;
  void OfferPlaceAndDevice(Capture& capture) const;

  // Android writes the header when a recording stops.
  bool IsStampedAtEnd() const;
  // Whether the camera is known to write its local time where UTC belongs.
  bool HasLocalCreationTime(std::string_view device) const;

 private:
  // The file's tag, or else the stream's, or "".
  std::string_view Tag(const char* name) const;
  bool IsFormat(std::string_view name) const;
  bool IsGoPro() const;

  FilePart file_;
  const AVFormatContext& format_;
  const AVStream& stream_;
};

}  // namespace viva
