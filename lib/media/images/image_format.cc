#include "media/images/image_format.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "core/status.h"
#include "media/demuxer.h"
#include "media/display/image_tags.h"
#include "media/picture.h"

extern "C" {
#include <libavutil/imgutils.h>
}

namespace viva {
namespace {

// A container whose one stream describes the view, as DisplayOf and MakePicture take it.
av::Ptr<AVFormatContext> HeaderFor(const ImageView& view, Size stored) {
  av::Ptr<AVFormatContext> header = av::Own(avformat_alloc_context());
  AVStream* stream = avformat_new_stream(header.get(), nullptr);
  if (!stream) throw std::bad_alloc();
  stream->sample_aspect_ratio = view.pixel_aspect;
  AVCodecParameters& codec = *stream->codecpar;
  codec.codec_type = AVMEDIA_TYPE_VIDEO;
  codec.codec_id = view.codec;
  codec.width = stored.width;
  codec.height = stored.height;

  const DisplayMatrix matrix = MatrixOf(view.orientation);
  const AVPacketSideData* side =
      av_packet_side_data_new(&codec.coded_side_data, &codec.nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX, sizeof matrix, 0);
  if (!side) throw std::bad_alloc();
  std::memcpy(side->data, matrix.data(), sizeof matrix);
  return header;
}

absl::Status NoMemoryForImage() { return MediaError("there is no memory left to decode it"); }

}  // namespace

void ImageReader::Plan(std::vector<std::uint32_t> frames) {
  planned_.assign(frames.begin(), frames.end());
}

absl::StatusOr<FrameReader::Decoded> ImageReader::Next() {
  const av::QuietLog log;
  const std::uint32_t frame = planned_.front();
  planned_.pop_front();
  if (image_->source->is_remote()) {
    std::vector<ByteRange> ranges;
    image_->index.AddRanges(frame, frame, ranges);
    image_->source->WillRead(ranges);
  } else {
    work_.bytes_read += image_->index.sizes.at(frame);
  }
  ++work_.frames_decoded;
  return Decode(frame);
}

absl::StatusOr<Size> ImageView::ShownSize(Size stored) const {
  ASSIGN_OR_RETURN(const Display display,
                   DisplayOf(*HeaderFor(*this, stored)->streams[0], nullptr));
  return Size{display.width, display.height};
}

absl::StatusOr<FramePtr> ImageView::Show(av::Ptr<AVFrame> pixels) const {
  const av::Ptr<AVFormatContext> header = HeaderFor(*this, {pixels->width, pixels->height});
  return MakePicture(*header->streams[0], std::move(pixels), std::nullopt);
}

absl::StatusOr<av::Ptr<AVFrame>> AllocatePixels(AVPixelFormat format, Size size) {
  RETURN_IF_ERROR(CheckFrameSize(size.width, size.height));
  av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  frame->format = format;
  frame->width = size.width;
  frame->height = size.height;
  if (av_frame_get_buffer(frame.get(), 0) < 0) return NoMemoryForImage();
  return frame;
}

absl::StatusOr<av::Ptr<AVFrame>> CopyPixels(const void* rows, AVPixelFormat format, Size size) {
  ASSIGN_OR_RETURN(av::Ptr<AVFrame> frame, AllocatePixels(format, size));
  const int row_bytes = av_image_get_linesize(format, size.width, 0);
  av_image_copy_plane(frame->data[0], frame->linesize[0], static_cast<const std::uint8_t*>(rows),
                      row_bytes, row_bytes, size.height);
  return frame;
}

absl::StatusOr<av::Ptr<AVFrame>> DecodeAlone(AVCodecContext& decoder, const AVPacket& packet) {
  av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  int code = avcodec_send_packet(&decoder, &packet);
  if (code >= 0) code = avcodec_receive_frame(&decoder, frame.get());
  if (code == AVERROR(EAGAIN) && avcodec_send_packet(&decoder, nullptr) >= 0)
    code = avcodec_receive_frame(&decoder, frame.get());
  avcodec_flush_buffers(&decoder);
  if (code == AVERROR(ENOMEM)) return NoMemoryForImage();
  if (code < 0) frame.reset();
  return frame;
}

absl::StatusOr<std::string> ReadRange(const ByteSource& source, ByteRange range) {
  const std::int64_t end = std::min(range.end, source.stamp().size);
  if (range.begin < 0 || range.begin >= end) return "";
  std::string bytes(end - range.begin, '\0');
  ASSIGN_OR_RETURN(const std::size_t count, source.Read(range.begin, bytes));
  bytes.resize(count);
  return bytes;
}

}  // namespace viva
