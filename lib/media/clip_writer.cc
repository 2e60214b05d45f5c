#include "media/clip_writer.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "core/status.h"
#include "media/ffmpeg.h"

extern "C" {
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>
}

namespace viva {
namespace {

constexpr int kTicksASecond = 90'000;
constexpr double kBitsAPixel = 0.2;  // For an encoder that cannot aim at a quality.
constexpr int kSoundBitsASecond = 160'000;

// x264 is only in a GPL build. Every build has MPEG-4, but browsers do not play it.
const AVCodec* PictureEncoder() {
  for (const char* name : {"libx264", "libopenh264", "mpeg4"}) {
    if (const AVCodec* codec = avcodec_find_encoder_by_name(name)) return codec;
  }
  return nullptr;
}

struct CloseOutput {
  void operator()(AVFormatContext* file) const {
    avio_closep(&file->pb);
    avformat_free_context(file);
  }
};

struct Track {
  av::Ptr<AVCodecContext> encoder;
  AVStream* stream = nullptr;
  std::int64_t next_time = 0;
};

class Mp4Writer final : public ClipWriter {
 public:
  ~Mp4Writer() override {
    const av::QuietLog log;  // Encoders print statistics as they close.
    picture_ = {};
    sound_ = {};
  }

  absl::Status Open(const std::filesystem::path& path, const Format& format) {
    const av::QuietLog log;
    // The prefix keeps a name such as "rtp:x" a file's.
    const std::string url = "file:" + path.string();
    AVFormatContext* file = nullptr;
    RETURN_IF_ERROR(av::Check(avformat_alloc_output_context2(&file, nullptr, "mp4", url.c_str())));
    file_.reset(file);
    if (format.has_picture()) RETURN_IF_ERROR(OpenPicture(format));
    if (format.has_sound) RETURN_IF_ERROR(OpenSound());
    RETURN_IF_ERROR(av::Check(av_opt_set(file->priv_data, "movflags", "faststart", 0)));
    RETURN_IF_ERROR(av::Check(avio_open(&file->pb, url.c_str(), AVIO_FLAG_WRITE)));
    return av::Check(avformat_write_header(file, nullptr));
  }

  absl::Status AddFrame(const Image& image, double seconds) override {
    const av::QuietLog log;
    const av::Ptr<AVFrame> yuv = av::Own(av_frame_alloc());
    const av::Ptr<AVFrame> rgb = av::Own(av_frame_alloc());  // With the padding that swscale reads.
    yuv->width = rgb->width = image.width;
    yuv->height = rgb->height = image.height;
    rgb->format = AV_PIX_FMT_RGB24;
    rgb->colorspace = AVCOL_SPC_RGB;
    RETURN_IF_ERROR(av::Check(av_frame_get_buffer(rgb.get(), 0)));
    av_image_copy_plane(rgb->data[0], rgb->linesize[0], image.rgb.get(), 3 * image.width,
                        3 * image.width, image.height);
    yuv->format = picture_.encoder->pix_fmt;
    yuv->colorspace = picture_.encoder->colorspace;
    yuv->color_range = picture_.encoder->color_range;
    RETURN_IF_ERROR(av::Check(av::Convert(*rgb, *yuv)));

    seconds_ += seconds;
    const double ticks = 1 / av_q2d(picture_.encoder->time_base);
    yuv->pts = picture_.next_time;
    picture_.next_time = std::max<std::int64_t>(yuv->pts + 1, std::llround(seconds_ * ticks));
    durations_.push_back(picture_.next_time - yuv->pts);
    return Encode(picture_, yuv.get());
  }

  absl::Status AddSound(std::span<const float> samples) override {
    const av::QuietLog log;
    waiting_.insert(waiting_.end(), samples.begin(), samples.end());
    while (std::ssize(waiting_) >= std::int64_t{kSound.channels} * sound_.encoder->frame_size)
      RETURN_IF_ERROR(EncodeSound(sound_.encoder->frame_size));
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    const av::QuietLog log;
    if (!waiting_.empty())
      RETURN_IF_ERROR(EncodeSound(static_cast<int>(waiting_.size()) / kSound.channels));
    if (sound_.encoder) RETURN_IF_ERROR(Encode(sound_, nullptr));
    if (picture_.encoder) RETURN_IF_ERROR(Encode(picture_, nullptr));
    RETURN_IF_ERROR(av::Check(av_write_trailer(file_.get())));
    return av::Check(avio_closep(&file_->pb));
  }

 private:
  absl::Status OpenPicture(const Format& format) {
    const AVCodec* codec = PictureEncoder();
    if (!codec) return MediaError("this FFmpeg has no encoder for H.264 or MPEG-4");
    picture_.encoder = av::Own(avcodec_alloc_context3(codec));
    AVCodecContext& encoder = *picture_.encoder;
    encoder.width = format.size.width;
    encoder.height = format.size.height;
    encoder.sample_aspect_ratio = {1, 1};
    encoder.pix_fmt = AV_PIX_FMT_YUV420P;
    encoder.colorspace = AVCOL_SPC_BT709;
    encoder.color_range = AVCOL_RANGE_MPEG;
    // MPEG-4 counts ticks in 16 bits.
    encoder.time_base = {1, codec->id == AV_CODEC_ID_H264 ? kTicksASecond : kTicksASecond / 3};
    const double fps = std::clamp(format.fps, 1.0, 240.0);
    encoder.framerate = av_d2q(fps, 1001);
    encoder.gop_size = static_cast<int>(2 * fps);
    encoder.max_b_frames = 0;  // Packets then come in the order of `durations_`.
    encoder.thread_count = format.threads;
    if (std::string_view(codec->name) == "libx264") {
      av_opt_set(encoder.priv_data, "preset", "veryfast", 0);
      av_opt_set(encoder.priv_data, "crf", "20", 0);
    } else {
      encoder.bit_rate = std::llround(kBitsAPixel * fps * encoder.width * encoder.height);
    }
    return Start(picture_);
  }

  absl::Status OpenSound() {
    const AVCodec* codec = avcodec_find_encoder_by_name("aac");
    if (!codec) return MediaError("this FFmpeg has no encoder for AAC");
    sound_.encoder = av::Own(avcodec_alloc_context3(codec));
    AVCodecContext& encoder = *sound_.encoder;
    encoder.sample_fmt = AV_SAMPLE_FMT_FLTP;
    encoder.sample_rate = kSound.rate;
    encoder.time_base = {1, kSound.rate};
    encoder.bit_rate = kSoundBitsASecond;
    av_channel_layout_default(&encoder.ch_layout, kSound.channels);
    return Start(sound_);
  }

  absl::Status Start(Track& track) {
    track.encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    RETURN_IF_ERROR(av::Check(avcodec_open2(track.encoder.get(), nullptr, nullptr)));
    track.stream = avformat_new_stream(file_.get(), nullptr);
    if (!track.stream) throw std::bad_alloc();
    track.stream->time_base = track.encoder->time_base;
    return av::Check(avcodec_parameters_from_context(track.stream->codecpar, track.encoder.get()));
  }

  absl::Status EncodeSound(int count) {
    const av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
    frame->format = AV_SAMPLE_FMT_FLTP;
    frame->nb_samples = count;
    av_channel_layout_default(&frame->ch_layout, kSound.channels);
    RETURN_IF_ERROR(av::Check(av_frame_get_buffer(frame.get(), 0)));
    for (int i = 0; i < count * kSound.channels; ++i, waiting_.pop_front()) {
      // A damaged track can be so loud that the encoder refuses it.
      reinterpret_cast<float*>(frame->data[i % kSound.channels])[i / kSound.channels] =
          std::clamp(waiting_.front(), -1.0F, 1.0F);
    }
    frame->pts = std::exchange(sound_.next_time, sound_.next_time + count);
    return Encode(sound_, frame.get());
  }

  // A null frame drains the encoder.
  absl::Status Encode(Track& track, const AVFrame* frame) {
    RETURN_IF_ERROR(av::Check(avcodec_send_frame(track.encoder.get(), frame)));
    const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
    while (true) {
      const int code = avcodec_receive_packet(track.encoder.get(), packet.get());
      if (code == AVERROR(EAGAIN) || code == AVERROR_EOF) return absl::OkStatus();
      RETURN_IF_ERROR(av::Check(code));
      if (&track == &picture_ && !durations_.empty()) {
        packet->duration = durations_.front();
        durations_.pop_front();
      }
      packet->stream_index = track.stream->index;
      av_packet_rescale_ts(packet.get(), track.encoder->time_base, track.stream->time_base);
      RETURN_IF_ERROR(av::Check(av_interleaved_write_frame(file_.get(), packet.get())));
    }
  }

  std::unique_ptr<AVFormatContext, CloseOutput> file_;
  Track picture_;
  Track sound_;
  double seconds_ = 0;
  std::deque<std::int64_t> durations_;  // For each frame that is still in the encoder.
  std::deque<float> waiting_;           // Too few samples for a frame.
};

}  // namespace

absl::StatusOr<std::unique_ptr<ClipWriter>> ClipWriter::Create(const std::filesystem::path& path,
                                                               const Format& format) {
  auto writer = std::make_unique<Mp4Writer>();
  RETURN_IF_ERROR(writer->Open(path, format));
  return writer;
}

}  // namespace viva
