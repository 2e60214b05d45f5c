#include "media/live/fragmenter.h"

#include <algorithm>
#include <cstdlib>

#include "core/status.h"
#include "media/frame_index.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace viva {
namespace {

constexpr std::int64_t kTicks = Fragment::kTicksASecond;
constexpr AVRational kTick{1, kTicks};
// The clock starts here, so that nothing is decoded or heard before 0.
constexpr std::int64_t kFirstTick = 20 * kTicks;
constexpr std::int64_t kLongestJump = 10 * kTicks;
// RTSP tells no times of decoding, and FFmpeg's first guesses are late. Early ones do no harm.
constexpr std::int64_t kDecodeEarly = kTicks / 2;
constexpr std::size_t kLargestFragment = 512 << 20;
constexpr int kMuxerBufferBytes = 64 << 10;

std::int64_t ToTicks(std::int64_t time, const AVStream& stream) {
  return std::clamp(av_rescale_q(time, stream.time_base, kTick), -av::kLatest, av::kLatest);
}

// With fewer packets than this, FFmpeg takes the bytes for another format.
void PadToBeRecognised(std::string& bytes) {
  constexpr std::size_t kPacketBytes = 188;
  constexpr std::size_t kFewestPackets = 24;
  while (bytes.size() < kFewestPackets * kPacketBytes)
    bytes.append("\x47\x1f\xff\x10").append(kPacketBytes - 4, '\xff');
}

class BytesInMemory final : public ByteSource {
 public:
  explicit BytesInMemory(std::string_view bytes) : bytes_(bytes) {}

  FileStamp stamp() const override { return {std::ssize(bytes_)}; }
  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override {
    return bytes_.copy(buffer.data(), buffer.size(), std::min<std::size_t>(offset, bytes_.size()));
  }

 private:
  std::string_view bytes_;
};

}  // namespace

bool Fragmenter::CanHold(const AVStream& stream) {
  switch (stream.codecpar->codec_id) {
    case AV_CODEC_ID_H264:
    case AV_CODEC_ID_HEVC:
    case AV_CODEC_ID_MPEG2VIDEO: return true;
    case AV_CODEC_ID_AAC:
    case AV_CODEC_ID_AC3:
    case AV_CODEC_ID_EAC3:
    case AV_CODEC_ID_MP2:
    case AV_CODEC_ID_MP3: return stream.codecpar->sample_rate > 0;
    default: return false;
  }
}

absl::StatusOr<std::unique_ptr<Fragmenter>> Fragmenter::Create(const AVStream& picture,
                                                               const AVStream* sound) {
  const av::QuietLog log;
  std::unique_ptr<Fragmenter> made(new Fragmenter(picture, sound));
  const auto write = [](void* bytes, auto* data, int size) {
    static_cast<std::string*>(bytes)->append(reinterpret_cast<const char*>(data), size);
    return size;
  };
  auto* buffer = static_cast<std::uint8_t*>(av_malloc(kMuxerBufferBytes));
  made->io_ = av::Own(
      avio_alloc_context(buffer, kMuxerBufferBytes, 1, &made->bytes_, nullptr, write, nullptr));
  int code = avformat_alloc_output_context2(&made->muxer_, nullptr, "mpegts", nullptr);
  for (const AVStream* given : {&picture, sound}) {
    if (!given || code < 0) continue;
    AVStream* stream = avformat_new_stream(made->muxer_, nullptr);
    code = stream ? avcodec_parameters_copy(stream->codecpar, given->codecpar) : AVERROR(ENOMEM);
    if (code >= 0) stream->codecpar->codec_tag = 0;
  }
  if (code >= 0) made->muxer_->pb = made->io_.get();
  if (code >= 0) code = avformat_write_header(made->muxer_, nullptr);
  RETURN_IF_ERROR(av::Check(code, "it cannot be written as MPEG-TS: "));
  return made;
}

Fragmenter::~Fragmenter() { avformat_free_context(muxer_); }

std::pair<std::int64_t, std::int64_t> Fragmenter::TicksOf(const AVPacket& packet) const {
  const auto on_own_clock = [&](std::int64_t time, std::int64_t otherwise) {
    return time == AV_NOPTS_VALUE ? otherwise
                                  : ToTicks(time, picture_) - origin_.value_or(0) + kFirstTick;
  };
  const std::int64_t shown = on_own_clock(packet.pts, on_own_clock(packet.dts, next_shown_));
  return {shown, std::max(last_decoded_ + 1,
                          std::min(shown, on_own_clock(packet.dts, shown)) - kDecodeEarly)};
}

bool Fragmenter::Continues(const AVPacket& packet) const {
  const auto [shown, decoded] = TicksOf(packet);
  return shown >= decoded && std::abs(shown - next_shown_) <= kLongestJump;
}

double Fragmenter::SecondsUntil(const AVPacket& packet) const {
  return static_cast<double>(TicksOf(packet).first - kFirstTick) / kTicks;
}

double Fragmenter::SecondsOfFragmentUntil(const AVPacket& packet) const {
  const std::int64_t shown = TicksOf(packet).first;
  return static_cast<double>(shown - fragment_start_.value_or(shown)) / kTicks;
}

absl::Status Fragmenter::Add(AVPacket& packet) {
  const av::QuietLog log;
  if (packet.stream_index == picture_.index) {
    if (!origin_) {
      next_shown_ = kFirstTick;
      origin_ = TicksOf(packet).first - kFirstTick;
    }
    std::tie(packet.pts, packet.dts) = TicksOf(packet);
    packet.duration = packet.duration > 0 ? ToTicks(packet.duration, picture_) : kTicks / 25;
    packet.stream_index = 0;
    last_decoded_ = packet.dts;
    next_shown_ = packet.pts + packet.duration;
    if (!fragment_start_) fragment_start_ = packet.pts;
  } else {
    if (!sound_ || packet.stream_index != sound_->index || packet.pts == AV_NOPTS_VALUE)
      return absl::OkStatus();
    const std::int64_t heard = ToTicks(packet.pts, *sound_) - origin_.value_or(0) + kFirstTick;
    if (heard <= last_sound_ || std::abs(heard - next_shown_) > kLongestJump)
      return absl::OkStatus();
    last_sound_ = packet.pts = packet.dts = heard;
    packet.duration = ToTicks(packet.duration, *sound_);
    packet.stream_index = 1;
  }
  // A packet that the muxer refuses is lost, as if the network had dropped it.
  av_write_frame(muxer_, &packet);
  if (bytes_.size() <= kLargestFragment) return absl::OkStatus();
  return MediaError("it sent over ", kLargestFragment >> 20, " MiB with no keyframe");
}

absl::StatusOr<std::optional<Fragmenter::Cut>> Fragmenter::Finish(const AVPacket* next) {
  const av::QuietLog log;
  av_write_frame(muxer_, nullptr);
  avio_flush(io_.get());
  av_opt_set(muxer_->priv_data, "mpegts_flags", "+resend_headers", 0);
  Cut cut{std::exchange(bytes_, {})};
  const std::optional<std::int64_t> start = std::exchange(fragment_start_, std::nullopt);
  if (!start) return std::nullopt;
  PadToBeRecognised(cut.bytes);
  ASSIGN_OR_RETURN(IndexedSegment indexed,
                   IndexSegment(std::make_shared<BytesInMemory>(cut.bytes)));
  const std::vector<std::int64_t> ticks = Timeline::Unpack(indexed.index.timeline).value().ticks;
  const std::int64_t length =
      next ? std::max(TicksOf(*next).first - *start, ticks[ticks.size() - 2] + 1) : ticks.back();
  last_ = {.first_frame = last_.end_frame,
           .end_frame = last_.end_frame + indexed.segment.frames,
           .start = last_.end,
           .end = last_.end + length,
           .size = std::ssize(cut.bytes)};
  cut.fragment = last_;
  cut.fragment.index = std::move(indexed.index);
  cut.description = std::move(indexed.segment);
  cut.description.has_sound = sound_ != nullptr;
  cut.description.damage.clear();
  return cut;
}

}  // namespace viva
