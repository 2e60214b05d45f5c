#include "media/tracks/joined_reader.h"

#include <algorithm>
#include <utility>

#include "core/lru_cache.h"
#include "core/status.h"
#include "media/tracks/byte_window.h"
#include "media/tracks/joined_index.h"

namespace viva {
namespace {

std::span<const std::int64_t> FramesOfPart(const PacketIndex& index, std::size_t part) {
  const std::int64_t end =
      part + 1 < index.parts.size() ? index.parts[part + 1].first_packet : std::ssize(index.frames);
  return std::span(index.frames).first(end).subspan(index.parts[part].first_packet);
}

// Opens a file's parts as they are needed, for all of its readers. Thread-safe.
class OpenParts {
 public:
  OpenParts(std::shared_ptr<const ByteSource> source, PacketIndex index)
      : source_(std::move(source)), index_(std::move(index)) {
    for (std::size_t part = 0; part < index_.parts.size(); ++part) {
      const std::span frames = FramesOfPart(index_, part);
      first_frames_.push_back(first_frames_.back() + std::ssize(frames) -
                              std::ranges::count(frames, PacketIndex::kHidden));
    }
  }

  std::int64_t FirstFrameOf(std::size_t part) const { return first_frames_[part]; }
  std::size_t PartOf(std::int64_t frame) const {
    return std::upper_bound(first_frames_.begin(), first_frames_.end() - 1, frame) -
           first_frames_.begin() - 1;
  }

  // The reader numbers the part's frames from 0.
  absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(std::size_t part, const Gpu* gpu) {
    const auto open = [&] {
      PacketIndex own = IndexOfPart(index_, part);
      for (std::int64_t& frame : own.frames)
        frame -= frame == PacketIndex::kHidden ? 0 : first_frames_[part];
      return OpenSegment::Open(std::make_shared<ByteWindow>(source_, index_.parts[part].bytes),
                               std::move(own));
    };
    ASSIGN_OR_RETURN(const std::shared_ptr<const OpenSegment> segment, open_.Get(part, open));
    // A GPU is compared with the CPU on the first part alone, and the others may have other codecs.
    return segment->NewReader(part == 0 ? gpu : nullptr);
  }

 private:
  static constexpr std::size_t kMostOpen = 8;

  const std::shared_ptr<const ByteSource> source_;
  const PacketIndex index_;
  std::vector<std::int64_t> first_frames_ = {0};
  LruCache<std::size_t, OpenSegment> open_{kMostOpen};
};

class JoinedReader final : public FrameReader {
 public:
  JoinedReader(std::shared_ptr<OpenParts> parts, const Gpu* gpu)
      : parts_(std::move(parts)), gpu_(gpu) {}

  void Plan(std::vector<std::uint32_t> frames) override {
    planned_ = std::move(frames);
    next_ = end_of_part_ = 0;
  }

  absl::StatusOr<Decoded> Next() override {
    if (next_ == end_of_part_) RETURN_IF_ERROR(PlanNextPart());
    ++next_;
    absl::StatusOr<Decoded> decoded = reader_->Next();
    const Work work = reader_->TakeWork();
    work_ = {work_.frames_decoded + work.frames_decoded, work_.bytes_read + work.bytes_read};
    return decoded;
  }

  Work TakeWork() override { return std::exchange(work_, {}); }

 private:
  absl::Status PlanNextPart() {
    const std::size_t part = parts_->PartOf(planned_[next_]);
    if (!reader_ || part != part_) {
      ASSIGN_OR_RETURN(reader_, parts_->NewReader(part, gpu_));
      part_ = part;
    }
    std::vector<std::uint32_t> frames;
    for (; end_of_part_ < planned_.size() && parts_->PartOf(planned_[end_of_part_]) == part;
         ++end_of_part_) {
      frames.push_back(planned_[end_of_part_] - parts_->FirstFrameOf(part));
    }
    reader_->Plan(std::move(frames));
    return absl::OkStatus();
  }

  const std::shared_ptr<OpenParts> parts_;
  const Gpu* const gpu_;
  std::unique_ptr<FrameReader> reader_;  // Of `part_`.
  std::size_t part_ = 0;
  std::vector<std::uint32_t> planned_;
  std::size_t next_ = 0;
  std::size_t end_of_part_ = 0;  // In `planned_`.
  Work work_;
};

}  // namespace

OpenSegment OpenJoinedFrames(std::shared_ptr<const ByteSource> source, PacketIndex index) {
  return OpenSegment([parts = std::make_shared<OpenParts>(std::move(source), std::move(index))](
                         const Gpu* gpu) -> absl::StatusOr<std::unique_ptr<FrameReader>> {
    return std::make_unique<JoinedReader>(parts, gpu);
  });
}

absl::StatusOr<DecodedSound> DecodeJoinedSound(const std::shared_ptr<const ByteSource>& source,
                                               const PacketIndex& index, std::int64_t first_second,
                                               int seconds, SoundFormat format) {
  constexpr std::int64_t kMicroseconds = 1'000'000;
  DecodedSound whole{std::vector<float>(std::size_t{1} * format.rate * format.channels * seconds)};
  for (std::size_t part = 0; part < index.parts.size(); ++part) {
    // A packet lasts for up to a second.
    const auto [earliest, latest] = std::ranges::minmax(FramesOfPart(index, part));
    if (latest < (first_second - 1) * kMicroseconds ||
        earliest >= (first_second + seconds) * kMicroseconds) {
      continue;
    }
    ASSIGN_OR_RETURN(const DecodedSound own,
                     DecodeSound(std::make_shared<ByteWindow>(source, index.parts[part].bytes),
                                 IndexOfPart(index, part), first_second, seconds, format));
    // A part's sound may begin before its picture. There the part before it is heard.
    std::ranges::transform(
        whole.samples, own.samples, whole.samples.begin(),
        [](float earlier, float later) { return earlier != 0 ? earlier : later; });
    whole.damaged |= own.damaged;
    whole.bytes_read += own.bytes_read;
  }
  return whole;
}

}  // namespace viva
