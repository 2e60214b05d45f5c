#include "media/frame_reader.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "core/column.h"
#include "core/status.h"
#include "media/display/image_tags.h"
#include "media/images/image_files.h"
#include "media/nvdec.h"
#include "media/picture.h"
#include "media/shared_packets.h"
#include "media/tracks/joined_reader.h"

namespace viva {
namespace {

constexpr int kMostReordered = SharedPackets::kMostReordered;

bool CanSkipFrames(AVCodecID codec) {
  return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_MPEG4 ||
         codec == AV_CODEC_ID_MPEG1VIDEO || codec == AV_CODEC_ID_MPEG2VIDEO;
}

// Each packet goes to the decoder with its frame number for a timestamp, so that what comes out
// names itself, whatever the container's clock is like.
//
// A run is a series of packets fed without a break. If a wanted frame does not come out whole, the
// run starts again from one keyframe earlier, skipping nothing; only then, and only on the CPU, is
// the frame damaged.
class Reader final : public FrameReader {
 public:
  explicit Reader(std::shared_ptr<SharedPackets> packets) : packets_(std::move(packets)) {}

  absl::Status OpenDecoder(const Gpu* gpu) {
    const av::QuietLog log;
    const AVCodecParameters& parameters = *packets_->stream().codecpar;
    decoder_ = gpu ? nvdec::NewDecoder(parameters.codec_id, *gpu) : nullptr;
    gpu_ = decoder_ ? std::optional(gpu->index()) : std::nullopt;
    if (!gpu_)
      decoder_ = av::Own(avcodec_alloc_context3(avcodec_find_decoder(parameters.codec_id)));
    int code = avcodec_parameters_to_context(decoder_.get(), &parameters);
    decoder_->thread_count = 1;  // GOPs are decoded side by side instead.
    decoder_->max_pixels = kMaxFramePixels;
    decoder_->flags |= AV_CODEC_FLAG_UNALIGNED;  // Else a crop at the left is only partly made.
    // Left to guess this, the H.264 decoder drops frames while it learns.
    if (parameters.codec_id == AV_CODEC_ID_H264) decoder_->has_b_frames = packets_->reordered();
    if (code >= 0) code = avcodec_open2(decoder_.get(), nullptr, nullptr);
    if (code < 0 && gpu_) return OpenDecoder(nullptr);
    return av::Check(code, "its decoder does not start: ");
  }

  void Plan(std::vector<std::uint32_t> frames) override {
    planned_ = std::move(frames);
    next_ = run_end_ = 0;
  }

  absl::StatusOr<Decoded> Next() override {
    const av::QuietLog log;
    if (next_ == run_end_) StartRun(false);
    const std::uint32_t wanted = planned_[next_];
    while (true) {
      while (!ready_.contains(wanted) && !drained_ && ready_.size() <= kMostReordered) {
        RETURN_IF_ERROR(Feed());
      }
      auto found = ready_.extract(wanted);
      Decoded decoded = found ? std::move(found.mapped()) : Decoded{.damaged = true};
      if (!decoded.damaged || (is_retry_ && !gpu_)) {
        ++next_;
        return decoded;
      }
      if (is_retry_) RETURN_IF_ERROR(OpenDecoder(nullptr));
      StartRun(true);
    }
  }

  Work TakeWork() override { return std::exchange(work_, {}); }

 private:
  const PacketIndex& index() const { return packets_->index(); }

  std::int64_t KeyFor(std::uint32_t frame) const {
    return index().KeyFor(packets_->PacketOf(frame));
  }

  void StartRun(bool is_retry) {
    const std::int64_t key = KeyFor(planned_[next_]);
    next_packet_ = index().keys[is_retry && key > 0 ? key - 1 : key];
    last_packet_ = packets_->PacketOf(planned_[next_]);
    for (run_end_ = next_ + 1; run_end_ < planned_.size(); ++run_end_) {
      if (index().keys[KeyFor(planned_[run_end_])] > last_packet_ + 1) break;
      last_packet_ = std::max(last_packet_, packets_->PacketOf(planned_[run_end_]));
    }
    is_retry_ = is_retry;
    drained_ = false;
    unsent_.clear();
    ready_.clear();
    avcodec_flush_buffers(decoder_.get());
    // The run before may have left the decoder with other settings, also from within its packets.
    settings_ = {};
  }

  bool IsWanted(std::int64_t frame) const {
    return std::ranges::binary_search(std::span(planned_).first(run_end_).subspan(next_), frame, {},
                                      [](std::int64_t planned) { return planned; });
  }

  // Sends the run's next packet, or its end, and collects what comes out.
  absl::Status Feed() {
    if (unsent_.empty() && next_packet_ <= last_packet_) {
      ASSIGN_OR_RETURN(unsent_,
                       packets_->Read(next_packet_, last_packet_, settings_, work_.bytes_read));
    }
    av::Ptr<AVPacket> packet;
    if (!unsent_.empty()) {
      packet = std::move(unsent_.front());
      unsent_.pop_front();
    }
    drained_ = packet == nullptr;
    if (packet) {
      const std::int64_t frame = index().frames[next_packet_++];
      packet->pts = frame;
      packet->dts = AV_NOPTS_VALUE;
      packet->flags &= ~AV_PKT_FLAG_DISCARD;
      AttachExifMatrix(decoder_->codec_id, *packet);
      // A hidden packet may be the second field of a wanted frame.
      const bool skip = !is_retry_ && CanSkipFrames(decoder_->codec_id) &&
                        frame != PacketIndex::kHidden && !IsWanted(frame);
      decoder_->skip_frame = skip ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
    }
    // A packet that fails shows as a frame that never comes, unless the fault is not the file's.
    int code = avcodec_send_packet(decoder_.get(), packet.get());
    for (int failures = 0; failures < kMostReordered; failures += code < 0) {
      // A GPU's failure may not be the file's fault, and later frames would build on the lost one.
      if (code < 0 && gpu_) return StartOverOnCpu();
      if (code == AVERROR(ENOMEM)) return MediaError("there is no memory left to decode it");
      av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
      code = avcodec_receive_frame(decoder_.get(), frame.get());
      if (code == AVERROR(EAGAIN) || code == AVERROR_EOF) break;
      if (code >= 0 && frame->hw_frames_ctx && !CanTrust(*frame)) return StartOverOnCpu();
      if (code >= 0) RETURN_IF_ERROR(Collect(std::move(frame)));
    }
    return absl::OkStatus();
  }

  // At a new size NVDEC starts afresh, without the frames that the next are predicted from.
  bool CanTrust(const AVFrame& surface) {
    const Size size{surface.width, surface.height};
    if (!surface_size_) surface_size_ = size;
    return size == surface_size_ && nvdec::MatchesCpu(surface, *decoder_);
  }

  absl::Status StartOverOnCpu() {
    RETURN_IF_ERROR(OpenDecoder(nullptr));
    StartRun(is_retry_);
    return absl::OkStatus();
  }

  absl::Status Collect(av::Ptr<AVFrame> frame) {
    ++work_.frames_decoded;
    const std::int64_t number = frame->pts;
    if (!IsWanted(number)) return absl::OkStatus();
    const bool damaged = frame->decode_error_flags != 0 || (frame->flags & AV_FRAME_FLAG_CORRUPT);
    // FFmpeg itself turns to the CPU for a profile or a size that NVDEC lacks.
    const std::optional<int> gpu = frame->hw_frames_ctx ? gpu_ : std::nullopt;
    ASSIGN_OR_RETURN(FramePtr picture, MakePicture(packets_->stream(), std::move(frame), gpu));
    ready_.emplace(number, Decoded{std::move(picture), damaged});
    return absl::OkStatus();
  }

  std::shared_ptr<SharedPackets> packets_;
  av::Ptr<AVCodecContext> decoder_;
  std::optional<int> gpu_;  // The GPU that `decoder_` was given.
  std::optional<Size> surface_size_;
  Work work_;

  std::vector<std::uint32_t> planned_;
  std::size_t next_ = 0;

  std::size_t run_end_ = 0;  // In planned_.
  std::int64_t next_packet_ = 0;
  std::int64_t last_packet_ = 0;
  std::deque<av::Ptr<AVPacket>> unsent_;  // From next_packet_ on.
  CodecSettings settings_;                // The settings that the run's packets have carried.
  bool is_retry_ = false;
  bool drained_ = false;
  std::map<std::int64_t, Decoded> ready_;
};

// Enough for a keyframe, and for frames that are predicted from either side.
constexpr std::int64_t kFramesCompared = 6;

// A hash of each of the first frames' pixels. A damaged frame has none.
absl::StatusOr<std::vector<std::size_t>> HashFirstFrames(const OpenSegment& segment,
                                                         std::int64_t frames, const Gpu* gpu) {
  ASSIGN_OR_RETURN(const std::unique_ptr<FrameReader> reader, segment.NewReader(gpu));
  const Rows numbers = RowRange(0, std::min(frames, kFramesCompared));
  reader->Plan(numbers);
  std::vector<std::size_t> hashes;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    ASSIGN_OR_RETURN(const FrameReader::Decoded decoded, reader->Next());
    if (decoded.damaged) continue;
    ASSIGN_OR_RETURN(const Image image, decoded.frame->ToImage());
    hashes.push_back(std::hash<std::string_view>()({reinterpret_cast<const char*>(image.rgb.get()),
                                                    std::size_t{3} * image.width * image.height}));
  }
  return hashes;
}

}  // namespace

absl::StatusOr<OpenSegment> OpenSegment::Open(std::shared_ptr<const ByteSource> source,
                                              PacketIndex index) {
  if (!index.parts.empty()) return OpenJoinedFrames(std::move(source), std::move(index));
  if (IsOfImageFile(index)) return OpenImageFile(std::move(source), std::move(index));
  ASSIGN_OR_RETURN(PacketReader packets, PacketReader::Open(std::move(source), std::move(index)));
  return OpenSegment(std::make_shared<SharedPackets>(std::move(packets)));
}

void OpenSegment::WillRead(std::span<const std::uint32_t> frames) const {
  if (packets_) packets_->WillRead(frames);
}

absl::StatusOr<std::unique_ptr<FrameReader>> OpenSegment::NewReader(const Gpu* gpu) const {
  if (!packets_) return make_reader_(gpu);
  auto reader = std::make_unique<Reader>(packets_);
  RETURN_IF_ERROR(reader->OpenDecoder(gpu));
  return reader;
}

bool DecodesLikeCpu(const OpenSegment& segment, std::int64_t frames, const Gpu& gpu) {
  const auto known = HashFirstFrames(segment, frames, nullptr);
  return known.ok() && !known->empty() && HashFirstFrames(segment, frames, &gpu) == known;
}

}  // namespace viva
