#include "media/display/frame_header.h"

#include <cstring>
#include <new>
#include <optional>

#include "media/display/container_tags.h"
#include "media/display/image_tags.h"

namespace viva {
namespace {

// A decoder asks for memory once it has read a frame's headers. Refusing stops it there.
int NoteHeader(AVCodecContext* decoder, AVFrame* frame, int /*flags*/) {
  AVFrame& header = *static_cast<AVFrame*>(decoder->opaque);
  header.width = decoder->width;  // The frame's own size still includes what the stream crops.
  header.height = decoder->height;
  header.sample_aspect_ratio = frame->sample_aspect_ratio;
  return AVERROR_EXIT;
}

void AskDecoder(const AVCodecParameters& parameters, const AVPacket& keyframe, AVFrame& header) {
  const AVCodec* codec = avcodec_find_decoder(parameters.codec_id);
  // Any other decoder has memory of its own, and would decode the picture.
  if (!codec || !(codec->capabilities & AV_CODEC_CAP_DR1)) return;
  const av::QuietLog log;
  const av::Ptr<AVCodecContext> decoder = av::Own(avcodec_alloc_context3(codec));
  if (avcodec_parameters_to_context(decoder.get(), &parameters) < 0) return;
  decoder->thread_count = 1;
  decoder->max_pixels = kMaxFramePixels;
  decoder->opaque = &header;
  decoder->get_buffer2 = NoteHeader;
  if (avcodec_open2(decoder.get(), nullptr, nullptr) >= 0)
    avcodec_send_packet(decoder.get(), &keyframe);
}

}  // namespace

av::Ptr<AVFrame> ReadFrameHeader(const Demuxer& demuxer, const AVPacket* keyframe) {
  const AVCodecParameters& codec = *demuxer.stream().codecpar;
  av::Ptr<AVFrame> header = av::Own(av_frame_alloc());
  header->width = codec.width;
  header->height = codec.height;
  header->sample_aspect_ratio = codec.sample_aspect_ratio;
  if (!keyframe) return header;
  // A bare image has no container, so its parameters are its own already.
  if (!IsImageFormat(demuxer.format())) AskDecoder(codec, *keyframe, *header);
  if (const std::optional<DisplayMatrix> matrix = ExifMatrix(codec.codec_id, *keyframe)) {
    const AVFrameSideData* side =
        av_frame_new_side_data(header.get(), AV_FRAME_DATA_DISPLAYMATRIX, sizeof *matrix);
    if (!side) throw std::bad_alloc();
    std::memcpy(side->data, matrix->data(), sizeof *matrix);
  }
  return header;
}

}  // namespace viva
