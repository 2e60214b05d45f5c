#include "media/demuxer.h"

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "core/status.h"
#include "media/display/container_tags.h"

extern "C" {
#include <libavutil/avstring.h>
}

namespace viva {
namespace {

constexpr int kBufferBytes = 32 << 10;

constexpr const char* kFormats =
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,rm,wtv,dhav,dv,ivf,yuv4mpegpipe,"  // Containers
    "h264,hevc,vvc,av1,obu,m4v,mpegvideo,mjpeg,mpjpeg,gif,apng,"  // Bare streams
    "jpeg_pipe,png_pipe,webp_pipe,bmp_pipe,tiff_pipe,gif_pipe,jpegxl_pipe,j2k_pipe,ppm_pipe,pgm_"
    "pipe";

constexpr const char* kSoundFormats =
    "wav,w64,aiff,caf,au,mp3,aac,loas,ac3,eac3,dts,flac,wv,ape,tta,amr";

// A few bytes of any file can pass for a frame of MP3 or AAC, and FFmpeg gives that this score.
constexpr int kScoreOfAGuess = 1;
// Files have no more tracks of sound, unless they are made to take memory.
constexpr std::size_t kMostSounds = 32;

// Fills in what the container leaves out from the headers of the first frames.
void ProbeStreams(AVFormatContext& format) {
  std::vector<AVDictionary*> options(format.nb_streams);
  for (AVDictionary*& option : options) {
    av_dict_set(&option, "skip_frame", "all", 0);
    av_dict_set_int(&option, "max_pixels", kMaxFramePixels, 0);
  }
  // With nothing decoded, FFmpeg never feels sure, and would read on for five seconds.
  const auto is_described = [](const AVStream* stream) {
    return stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO || stream->codecpar->width > 0;
  };
  if (!(format.ctx_flags & AVFMTCTX_NOHEADER) &&
      std::ranges::all_of(av::Streams(format), is_described)) {
    format.max_analyze_duration = AV_TIME_BASE / 4;
  }
  avformat_find_stream_info(&format, options.data());
  for (AVDictionary*& option : options) av_dict_free(&option);
}

}  // namespace

absl::Status CheckFrameSize(std::int64_t width, std::int64_t height) {
  if (std::max(width, height) <= kMaxFrameSide && width * height <= kMaxFramePixels) {
    return absl::OkStatus();
  }
  return MediaError("its frames are ", width, "x", height, "; the limit is ", kMaxFrameSide,
                    " pixels a side and ", kMaxFramePixels, " in all");
}

bool HoldsVideo(const AVStream& stream) {
  return stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
         !(stream.disposition & AV_DISPOSITION_ATTACHED_PIC);
}

absl::StatusOr<std::unique_ptr<Demuxer>> Demuxer::Open(std::shared_ptr<const ByteSource> source,
                                                       Track track, std::optional<int> stream) {
  if (source->stamp().size == 0) return MediaError("the file is empty");
  std::unique_ptr<Demuxer> demuxer(new Demuxer(std::move(source)));
  absl::Status status = demuxer->OpenContainer(track);
  const bool is_sound = track == Track::kSound;
  const auto is_video = [](const AVStream* each) { return HoldsVideo(*each); };
  if (status.ok() && std::ranges::any_of(av::Streams(demuxer->format()), is_video))
    status = demuxer->ChooseStream(is_sound ? std::nullopt : stream);
  if (status.ok()) status = demuxer->ChooseSound(track, is_sound ? stream : std::nullopt);
  RETURN_IF_ERROR(demuxer->source_status_);
  RETURN_IF_ERROR(status);
  return demuxer;
}

absl::Status Demuxer::OpenContainer(Track track) {
  const av::QuietLog log;
  auto* buffer = static_cast<std::uint8_t*>(av_malloc(kBufferBytes));
  io_ = av::Own(avio_alloc_context(buffer, kBufferBytes, 0, this, OnRead, nullptr, OnSeek));

  // FFmpeg gets no name, so content alone decides the format, and no name can pass for a protocol.
  const AVInputFormat* kind = nullptr;
  const int score = av_probe_input_buffer2(io_.get(), &kind, "", nullptr, 0, 0);
  const bool is_sound = score >= 0 && av_match_list(kind->name, kSoundFormats, ',') > 0;
  if (score < 0 || (is_sound && score <= kScoreOfAGuess)) {
    return MediaError("it is not a video, an image or sound in any known format");
  }
  if (!is_sound && av_match_list(kind->name, kFormats, ',') <= 0) {
    return MediaError("it is not a video, an image or sound that VIVA reads, but ",
                      kind->long_name ? kind->long_name : kind->name);
  }

  AVFormatContext* format = av::Own(avformat_alloc_context()).release();
  format->pb = io_.get();
  format->io_open = [](auto...) { return AVERROR(EPERM); };
  format->skip_estimate_duration_from_pts = 1;  // The index will tell.
  if (track == Track::kTables) format->flags |= AVFMT_FLAG_NOPARSE | AVFMT_FLAG_NOFILLIN;
  if (const int code = avformat_open_input(&format, "", kind, nullptr); code < 0) {
    return MediaError("its header or index is damaged or missing, as when a recording is cut off (",
                      log.first_error().empty() ? av::ErrorText(code) : log.first_error(), ")");
  }
  format_.reset(format);
  for (const AVStream* stream : av::Streams(*format)) {
    RETURN_IF_ERROR(CheckFrameSize(stream->codecpar->width, stream->codecpar->height));
  }
  // A tile of a HEIF still must not pass for the picture; media/images reads those stills.
  for (const AVStreamGroup* group : std::span(format->stream_groups, format->nb_stream_groups)) {
    if (group->type != AV_STREAM_GROUP_PARAMS_TILE_GRID) continue;
    for (AVStream* tile : std::span(group->streams, group->nb_streams))
      tile->disposition |= AV_DISPOSITION_ATTACHED_PIC;
  }
  const ContainerDisplayTags tags(*format);
  ProbeStreams(*format);
  return tags.Apply(*format, *source_);
}

absl::Status Demuxer::ChooseStream(std::optional<int> wanted) {
  const auto merit = [&](const AVStream* stream) {
    const std::int64_t area = std::int64_t{stream->codecpar->width} * stream->codecpar->height;
    return std::tuple(stream->index == wanted, area > 0,
                      (stream->disposition & AV_DISPOSITION_DEFAULT) != 0, area);
  };
  for (AVStream* stream : av::Streams(*format_)) {
    const bool is_video = stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
                          !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC);
    if (is_video && (!stream_ || merit(stream) > merit(stream_))) stream_ = stream;
  }
  if (!stream_) return MediaError("it has no video stream");

  const AVCodecParameters& codec = *stream_->codecpar;
  if (!avcodec_find_decoder(codec.codec_id)) {
    return MediaError("FFmpeg has no decoder for its codec, ", avcodec_get_name(codec.codec_id));
  }
  if (codec.width <= 0 || codec.height <= 0) {
    return MediaError("its frames have no readable size: they are damaged, or past the limit of ",
                      kMaxFramePixels, " pixels");
  }
  RETURN_IF_ERROR(CheckFrameSize(codec.width, codec.height));

  // DivX packs two frames into one packet, and we need one each.
  if (codec.codec_id == AV_CODEC_ID_MPEG4) {
    const av::QuietLog log;
    AVBSFContext* filter = nullptr;
    av_bsf_list_parse_str("mpeg4_unpack_bframes", &filter);
    unpacker_.reset(filter);
    if (!filter || avcodec_parameters_copy(filter->par_in, &codec) < 0 || av_bsf_init(filter) < 0) {
      return MediaError("FFmpeg lacks the mpeg4_unpack_bframes filter");
    }
  }
  return absl::OkStatus();
}

absl::Status Demuxer::ChooseSound(Track track, std::optional<int> wanted) {
  picture_ = stream_;
  const auto program_of = [&](const AVStream* stream) {
    return av_find_program_from_stream(format_.get(), nullptr, stream->index);
  };
  const auto merit = [&](const AVStream* stream) {
    constexpr int kExtra = AV_DISPOSITION_COMMENT | AV_DISPOSITION_VISUAL_IMPAIRED;
    return std::tuple(
        stream->index == wanted, !picture_ || program_of(stream) == program_of(picture_),
        (stream->disposition & kExtra) == 0, (stream->disposition & AV_DISPOSITION_DEFAULT) != 0,
        stream->codecpar->sample_rate);
  };
  for (AVStream* stream : av::Streams(*format_)) {
    const bool is_sound = stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO &&
                          avcodec_find_decoder(stream->codecpar->codec_id);
    if (is_sound) sounds_.push_back(stream);
  }
  std::ranges::stable_sort(sounds_, std::greater(), merit);
  if (!sounds_.empty()) sound_ = sounds_.front();
  std::erase_if(sounds_,
                [&](const AVStream* other) { return program_of(other) != program_of(sound_); });
  sounds_.resize(std::min(sounds_.size(), kMostSounds));
  if (picture_ && track != Track::kSound) return absl::OkStatus();
  if (!sound_) {
    return MediaError("it has ", picture_ ? "" : "no video stream, and ",
                      "no sound that this FFmpeg can decode");
  }
  stream_ = sound_;
  unpacker_.reset();
  return absl::OkStatus();
}

absl::StatusOr<bool> Demuxer::Read(AVPacket& packet,
                                   const std::function<void(const AVPacket&)>& on_other) {
  while (true) {
    av_packet_unref(&packet);
    const int code = av_read_frame(format_.get(), &packet);
    RETURN_IF_ERROR(source_status_);
    if (code == AVERROR(EAGAIN)) continue;
    if (code < 0) {
      broke_off_ = code != AVERROR_EOF;
      return false;
    }
    if (const auto time = std::max(packet.pts, packet.dts); time != AV_NOPTS_VALUE) {
      const double end = static_cast<double>(time) + static_cast<double>(packet.duration);
      seconds_seen_ =
          std::max(seconds_seen_, end * av_q2d(format_->streams[packet.stream_index]->time_base));
    }
    if (packet.size == 0) continue;
    if (packet.stream_index != stream_->index) {
      if (on_other) on_other(packet);
      continue;
    }
    if (!unpacker_ || (av_bsf_send_packet(unpacker_.get(), &packet) == 0 &&
                       av_bsf_receive_packet(unpacker_.get(), &packet) == 0)) {
      return true;
    }
  }
}

bool Demuxer::seeks_by_offset() const {
  const int flags = format_->iformat->flags;
  return (flags & (AVFMT_TS_DISCONT | AVFMT_NOTIMESTAMPS)) && !(flags & AVFMT_NO_BYTE_SEEK);
}

bool Demuxer::Seek(std::int64_t target) {
  if (unpacker_) av_bsf_flush(unpacker_.get());
  const int flags = seeks_by_offset() ? AVSEEK_FLAG_BYTE : AVSEEK_FLAG_BACKWARD;
  // Containers index the picture alone, if they have one.
  const AVStream& indexed = picture_ ? *picture_ : *stream_;
  if (!seeks_by_offset()) target = av_rescale_q(target, stream_->time_base, indexed.time_base);
  return av_seek_frame(format_.get(), indexed.index, target, flags) >= 0;
}

void Demuxer::NotePacket(std::int64_t offset, std::int64_t timestamp) {
  if (picture_ || seeks_by_offset() || !(format_->iformat->flags & AVFMT_GENERIC_INDEX)) return;
  if (offset >= 0) av_add_index_entry(stream_, offset, timestamp, 0, 0, AVINDEX_KEYFRAME);
}

int Demuxer::OnRead(void* self, std::uint8_t* buffer, int size) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  const bool is_remote = demuxer.source_->is_remote();
  // Filling the buffer must not reach into a block that no packet needs.
  if (is_remote)
    size = std::min(size, kBufferBytes - static_cast<int>(demuxer.offset_ % kBufferBytes));
  const absl::StatusOr<std::size_t> count = demuxer.source_->Read(
      demuxer.offset_, {reinterpret_cast<char*>(buffer), static_cast<std::size_t>(size)});
  demuxer.source_status_.Update(count.status());
  if (!count.ok()) return AVERROR(EIO);
  const int read = static_cast<int>(*count);
  demuxer.offset_ += read;
  if (!is_remote) demuxer.bytes_read_ += read;
  return read == 0 ? AVERROR_EOF : read;
}

std::int64_t Demuxer::OnSeek(void* self, std::int64_t offset, int whence) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  if (whence == AVSEEK_SIZE) return demuxer.source_->stamp().size;
  // With the size known, FFmpeg makes every other seek absolute.
  if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return demuxer.offset_ = offset;
}

}  // namespace viva
