#include "media/format1.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>
#include <tuple>

#include "core/status.h"
#include "media/display/container_tags.h"
#include "media/display/crop.h"
#include "media/display/frame_header.h"
#include "media/display/grey_levels.h"
#include "media/display/image_tags.h"
#include "media/display/tone_mapping.h"
#include "media/images/image_files.h"
#include "media/parameter_sets.h"
#include "media/picture.h"
#include "media/tracks/stream_survey.h"

namespace viva {
namespace {

bool Carries(const AVPacket& packet, AVPacketSideDataType type) {
  return av_packet_get_side_data(&packet, type, nullptr) != nullptr;
}

// The frame has yet to be cropped as its stream says.
absl::StatusOr<av::Ptr<AVFrame>> Decode(const AVCodecParameters& codec, AVPacket& keyframe) {
  const av::Ptr<AVCodecContext> decoder =
      av::Own(avcodec_alloc_context3(avcodec_find_decoder(codec.codec_id)));
  RETURN_IF_ERROR(av::Check(avcodec_parameters_to_context(decoder.get(), &codec)));
  decoder->thread_count = 1;
  decoder->max_pixels = kMaxFramePixels;
  decoder->apply_cropping = 0;
  decoder->flags |= AV_CODEC_FLAG_OUTPUT_CORRUPT;  // With intra refresh, no frame is whole at once.
  keyframe.flags &= ~AV_PKT_FLAG_DISCARD;
  RETURN_IF_ERROR(av::Check(avcodec_open2(decoder.get(), nullptr, nullptr)));
  RETURN_IF_ERROR(av::Check(avcodec_send_packet(decoder.get(), &keyframe)));
  avcodec_send_packet(decoder.get(), nullptr);
  av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  RETURN_IF_ERROR(av::Check(avcodec_receive_frame(decoder.get(), frame.get())));
  return frame;
}

// Whether the frame's size, crop or orientation has changed. Crops the frame as format 1 did.
absl::StatusOr<bool> DisplayDiffers(const Demuxer& demuxer, const AVPacket& keyframe,
                                    AVFrame& frame) {
  AVStream& stream = demuxer.stream();
  // Format 1 kept as much of a stream's left margin as left the rows aligned in memory.
  const std::size_t exact_width = frame.width - frame.crop_left - frame.crop_right;
  RETURN_IF_ERROR(av::Check(av_frame_apply_cropping(&frame, 0)));
  if (static_cast<std::size_t>(frame.width) != exact_width) return true;

  ASSIGN_OR_RETURN(const Display display, DisplayOf(stream, &frame));
  if (display.crop.size != Size{frame.width, frame.height}) return true;
  // Format 1 took the shape of an MXF file's display rectangle for that of the stored picture.
  if (std::string_view(demuxer.format().iformat->name) == "mxf" &&
      MarginsOf(*stream.codecpar) != Margins()) {
    return true;
  }
  const AVRational pixel = IsImageFormat(demuxer.format())
                               ? frame.sample_aspect_ratio
                               : av_guess_sample_aspect_ratio(nullptr, &stream, &frame);
  const std::int64_t old_width =
      pixel.num > 0 ? av_rescale(frame.width, pixel.num, pixel.den) : frame.width;
  if (old_width != (display.orientation.transpose ? display.height : display.width)) return true;

  // Format 1 followed only the EXIF data that FFmpeg reads.
  if (!ExifMatrix(stream.codecpar->codec_id, keyframe)) return false;
  ASSIGN_OR_RETURN(const Display now, DisplayOf(stream, ReadFrameHeader(demuxer, &keyframe).get()));
  const auto fields = [](const Orientation& x) {
    return std::tuple(x.transpose, x.mirror_x, x.mirror_y);
  };
  return fields(now.orientation) != fields(display.orientation);
}

// Whether a later packet brings other settings, which format 1 missed after a seek.
absl::StatusOr<bool> SettingsChange(Demuxer& demuxer, AVPacket& packet) {
  while (true) {
    ASSIGN_OR_RETURN(const bool more, demuxer.Read(packet));
    if (!more || Carries(packet, AV_PKT_DATA_NEW_EXTRADATA)) return more;
  }
}

// Whether FFmpeg's packets are shown otherwise than in format 1.
absl::StatusOr<bool> PacketsDiffer(const std::shared_ptr<const ByteSource>& source) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Demuxer> demuxer, Demuxer::Open(source));
  const AVCodecParameters& codec = *demuxer->stream().codecpar;
  if (HasFalseKeyframes(codec.codec_id)) return true;

  // A stream that marks no keyframe is decoded from its first packet.
  av::Ptr<AVPacket> keyframe;
  const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
  while (!keyframe || !(keyframe->flags & AV_PKT_FLAG_KEY)) {
    ASSIGN_OR_RETURN(const bool more, demuxer->Read(*packet));
    if (!more) break;
    if (Carries(*packet, AV_PKT_DATA_PALETTE)) return true;  // Format 1 lost it after a seek.
    if (!keyframe || (packet->flags & AV_PKT_FLAG_KEY))
      keyframe = av::Own(av_packet_clone(packet.get()));
  }
  if (!keyframe) return false;

  ASSIGN_OR_RETURN(const av::Ptr<AVFrame> frame, Decode(codec, *keyframe));
  InheritHdrTags(codec, *frame);
  if (IsHdr(frame->color_trc)) return true;
  ASSIGN_OR_RETURN(const bool display_differs, DisplayDiffers(*demuxer, *keyframe, *frame));
  if (display_differs) return true;
  // Any later frame of deep grey may be one that is stretched.
  if (IsDeepGrey(*frame)) return ChooseGreyRange(*frame) ? true : demuxer->Read(*packet);
  if (std::string_view(demuxer->format().iformat->name) != "flv") return false;
  return SettingsChange(*demuxer, *packet);
}

// The first frame's pixels, which are null if it cannot be decoded.
absl::StatusOr<Image> FirstImage(const std::shared_ptr<const ByteSource>& source,
                                 const IndexedSegment& indexed) {
  std::optional<PacketIndex> packets = PacketIndex::Unpack(indexed.index.packets);
  if (!packets) return MediaError("it is too long to index");
  ASSIGN_OR_RETURN(const OpenSegment segment, OpenSegment::Open(source, *std::move(packets)));
  ASSIGN_OR_RETURN(const std::unique_ptr<FrameReader> reader, segment.NewReader());
  reader->Plan({0});
  ASSIGN_OR_RETURN(const FrameReader::Decoded decoded, reader->Next());
  return decoded.frame ? decoded.frame->ToImage() : Image();
}

// Whether FFmpeg, to which format 1 left every image, gives another first frame than `image` has.
absl::StatusOr<bool> ImageDiffers(const std::shared_ptr<const ByteSource>& source,
                                  const IndexedSegment& image) {
  ASSIGN_OR_RETURN(const bool packets_differ, PacketsDiffer(source));
  if (packets_differ) return true;
  StreamSurvey survey;
  ASSIGN_OR_RETURN(const IndexedSegment stream, IndexStream(source, {}, survey, {}));
  ASSIGN_OR_RETURN(const Image old, FirstImage(source, stream));
  ASSIGN_OR_RETURN(const Image fresh, FirstImage(source, image));
  if (!old.rgb || !fresh.rgb || old.width != fresh.width || old.height != fresh.height) return true;
  return std::memcmp(old.rgb.get(), fresh.rgb.get(), std::size_t{3} * old.width * old.height) != 0;
}

}  // namespace

absl::StatusOr<bool> WasMisreadByFormat1(const std::shared_ptr<const ByteSource>& source) {
  const av::QuietLog log;
  ASSIGN_OR_RETURN(const std::optional<IndexedSegment> image, IndexImageFile(source, {}));
  if (!image) return PacketsDiffer(source);
  absl::StatusOr<bool> differs = ImageDiffers(source, *image);
  if (differs.status().code() == kMediaError) return true;  // Nothing shows that it is the same.
  return differs;
}

bool KeepsFrames(const PacketIndex& old, const PacketIndex& fresh) {
  // The two indexes point to other bytes then, and WasMisreadByFormat1 compares the pixels.
  if (IsOfImageFile(fresh) && !IsOfImageFile(old)) return old.frames.size() == 1;
  const auto begins_with = [](const auto& all, const auto& first) {
    return std::ranges::mismatch(all, first).in2 == first.end();
  };
  return begins_with(fresh.offsets, old.offsets) && begins_with(fresh.sizes, old.sizes) &&
         begins_with(fresh.frames, old.frames) && begins_with(fresh.keys, old.keys);
}

bool IsSameSound(const PacketIndex& old, const PacketIndex& fresh) {
  return std::tie(old.offsets, old.sizes, old.frames, old.channel_signs) ==
         std::tie(fresh.offsets, fresh.sizes, fresh.frames, fresh.channel_signs);
}

}  // namespace viva
