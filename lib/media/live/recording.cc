#include "media/live/recording.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>

#include "core/status.h"
#include "files/growing_file.h"

namespace viva {
namespace {

absl::Status DamagedFragment(const Fragment& fragment) {
  return MediaError("its index is damaged from ", fragment.StartSeconds(), " s on");
}

// `frame_shift` is added to what `part` says of its frames.
void AppendPackets(const PacketIndex& part, std::int64_t first_byte, std::int64_t frame_shift,
                   bool has_hidden, PacketIndex& whole) {
  for (const std::int64_t key : part.keys) whole.keys.push_back(std::ssize(whole.sizes) + key);
  for (const std::int64_t offset : part.offsets)
    whole.offsets.push_back(offset < 0 ? offset : first_byte + offset);
  for (const std::int64_t frame : part.frames)
    whole.frames.push_back(has_hidden && frame == PacketIndex::kHidden ? frame
                                                                       : frame + frame_shift);
  whole.sizes.insert(whole.sizes.end(), part.sizes.begin(), part.sizes.end());
  whole.timestamps.insert(whole.timestamps.end(), part.timestamps.begin(), part.timestamps.end());
}

// Frames of the recording, and the number that the first has among those that are left.
struct SurvivingRun {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t renumbered = 0;
};

class ReaderWithGaps final : public FrameReader {
 public:
  ReaderWithGaps(std::unique_ptr<FrameReader> reader, std::vector<SurvivingRun> runs)
      : reader_(std::move(reader)), runs_(std::move(runs)) {}

  void Plan(std::vector<std::uint32_t> frames) override {
    std::vector<std::uint32_t> renumbered;
    survives_.clear();
    for (const std::int64_t frame : frames) {
      const auto run = std::ranges::upper_bound(runs_, frame, {}, &SurvivingRun::end);
      if (survives_.emplace_back(run != runs_.end() && run->begin <= frame))
        renumbered.push_back(run->renumbered + frame - run->begin);
    }
    reader_->Plan(std::move(renumbered));
  }

  absl::StatusOr<Decoded> Next() override {
    const bool survives = survives_.front();
    survives_.pop_front();
    return survives ? reader_->Next() : Decoded();
  }

  Work TakeWork() override { return reader_->TakeWork(); }

 private:
  std::unique_ptr<FrameReader> reader_;
  std::vector<SurvivingRun> runs_;
  std::deque<bool> survives_;  // For each frame that is still planned.
};

}  // namespace

absl::StatusOr<Timeline> JoinTimelines(const Fragments& fragments, const Segment& segment) {
  Timeline whole{.tick_den = Fragment::kTicksASecond};
  whole.ticks.reserve(segment.frames + 1);
  std::int64_t tick = 0;
  const auto skip_to = [&](std::int64_t frame, std::int64_t then) {
    const std::int64_t first = std::ssize(whole.ticks);
    if (frame <= first) return;
    whole.missing.emplace_back(first, frame);
    whole.keyframes.push_back(first);
    for (std::int64_t i = 0; i < frame - first; ++i)
      whole.ticks.push_back(tick + (then - tick) * i / (frame - first));
  };
  for (const Fragment& fragment : fragments) {
    skip_to(fragment.first_frame, fragment.start);
    const std::optional<Timeline> part = Timeline::Unpack(fragment.index.timeline);
    if (!part || std::ssize(whole.ticks) + std::ssize(part->ticks) != fragment.end_frame + 1 ||
        fragment.end_frame > segment.frames)
      return DamagedFragment(fragment);
    for (const std::int64_t keyframe : part->keyframes)
      whole.keyframes.push_back(fragment.first_frame + keyframe);
    for (std::size_t frame = 0; frame < part->frames(); ++frame)
      whole.ticks.push_back(fragment.start + part->ticks[frame]);
    tick = fragment.end;
  }
  const std::int64_t end = std::llround(segment.duration * Fragment::kTicksASecond);
  skip_to(segment.frames, end);
  whole.ticks.push_back(end);
  return whole;
}

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenFragments(const std::string& file,
                                                                const Fragments& fragments) {
  if (fragments.empty()) return MediaError("it has been erased");
  return OpenRanges(file, BytesOf(fragments));
}

std::vector<ByteRange> BytesOf(const Fragments& fragments) {
  std::vector<ByteRange> ranges;
  for (const Fragment& fragment : fragments) {
    if (ranges.empty() || ranges.back().end != fragment.offset) ranges.push_back({fragment.offset});
    ranges.back().end = fragment.offset + fragment.size;
  }
  return ranges;
}

absl::Status EraseFromFile(const std::string& file, const Fragments& fragments,
                           const Owner& owner) {
  std::error_code error;
  if (!std::filesystem::exists(file, error) && !error) return absl::OkStatus();
  if (!IsOwned(file, owner))
    return absl::PermissionDeniedError(
        absl::StrCat(file, " is left as it is, since this database did not record it there"));
  if (!fragments.empty()) return BlankRanges(file, BytesOf(fragments));
  std::filesystem::remove(file, error);
  if (error) return StorageError("cannot erase ", file, ": ", error.message());
  RemoveMark(file);
  return absl::OkStatus();
}

absl::StatusOr<OpenSegment> JoinFrames(std::shared_ptr<const ByteSource> source,
                                       const Fragments& fragments) {
  PacketIndex whole;
  std::vector<SurvivingRun> runs;
  std::int64_t bytes = 0;
  std::int64_t frames = 0;
  for (const Fragment& fragment : fragments) {
    const std::optional<PacketIndex> part = PacketIndex::Unpack(fragment.index.packets);
    if (!part) return DamagedFragment(fragment);
    AppendPackets(*part, bytes, frames, true, whole);
    if (runs.empty() || runs.back().end != fragment.first_frame)
      runs.push_back({fragment.first_frame, 0, frames});
    runs.back().end = fragment.end_frame;
    bytes += fragment.size;
    frames += fragment.end_frame - fragment.first_frame;
  }
  ASSIGN_OR_RETURN(OpenSegment joined, OpenSegment::Open(std::move(source), std::move(whole)));
  return OpenSegment(
      [joined, runs](const Gpu* gpu) -> absl::StatusOr<std::unique_ptr<FrameReader>> {
        ASSIGN_OR_RETURN(std::unique_ptr<FrameReader> reader, joined.NewReader(gpu));
        return std::make_unique<ReaderWithGaps>(std::move(reader), runs);
      });
}

absl::StatusOr<PacketIndex> JoinSound(const Fragments& fragments) {
  PacketIndex whole;
  std::int64_t bytes = 0;
  for (const Fragment& fragment : fragments) {
    const std::int64_t first_byte = std::exchange(bytes, bytes + fragment.size);
    if (fragment.index.sound.empty()) continue;
    const std::optional<PacketIndex> part = PacketIndex::Unpack(fragment.index.sound);
    if (!part) return DamagedFragment(fragment);
    AppendPackets(*part, first_byte, std::llround(fragment.StartSeconds() * 1e6), false, whole);
  }
  return whole;
}

}  // namespace viva
