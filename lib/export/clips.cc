// Footage::WriteClip.

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "core/monitor.h"
#include "core/status.h"
#include "export/output_files.h"
#include "export/painter.h"
#include "export/tracks/track_overlays.h"
#include "media/clip_writer.h"
#include "video/video_source.h"
#include "vision/painting.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

constexpr SoundFormat kSound = ClipWriter::kSound;
constexpr int kPageSeconds = 10;

std::int64_t Samples(double seconds) { return std::llround(seconds * kSound.rate); }

absl::Status Unwritable(const absl::Status& cause) {
  return cause.ok() ? cause : StorageError("cannot write the clip: ", cause.message());
}

// Appends cuts to a clip, one after another.
struct CutAppender {
  absl::Status Add(const Cut& cut) {
    ASSIGN_OR_RETURN(const auto reader, OpenFrameReader(*cut.video, video_source));
    reader->Plan(RowRange(cut.first, cut.end));
    // Converts from the clip's clock to the video's.
    const double shift = cut.from - written_seconds;
    const std::int64_t last_sample = Samples(cut.until - shift);
    Image shown = BlankImage(format.size);
    std::fill_n(shown.rgb.get(), std::size_t{3} * shown.width * shown.height, 0);
    for (std::uint32_t number = cut.first; number < cut.end; ++number) {
      RETURN_IF_ERROR(monitor.Poll());
      const absl::StatusOr<FrameReader::Decoded> decoded = reader->Next();
      RETURN_IF_ERROR(Unreadable(*cut.video, decoded.status()));
      // As in a player, a frame that is lost leaves the one before on screen.
      if (decoded->frame) {
        ASSIGN_OR_RETURN(shown, decoded->frame->ToImage());
        ASSIGN_OR_RETURN(shown, painter.Paint(shown, {{cut.video->id, number}},
                                              OverlayOn(cut, number), format.size));
        ASSIGN_OR_RETURN(shown, CentreOnBlack(shown, format.size));
      }
      const double end = std::min(cut.until, cut.timeline->Time(number + 1)) - shift;
      if (format.has_picture())
        RETURN_IF_ERROR(Unwritable(writer.AddFrame(shown, end - written_seconds)));
      written_seconds = end;
      while (format.has_sound && written_samples < Samples(written_seconds)) {
        RETURN_IF_ERROR(monitor.Poll());
        RETURN_IF_ERROR(
            AddPage(*cut.video, written_samples + Samples(shift), last_sample - written_samples));
      }
      ++monitor.progress.done;
    }
    return absl::OkStatus();
  }

  Overlay OverlayOn(const Cut& cut, std::uint32_t number) const {
    if (!overlays) return {};
    return overlays->During(*cut.video, cut.timeline->Time(number), cut.timeline->Time(number + 1));
  }

  // Writes up to `most` samples of the video's sound, from its sample `first` on.
  absl::Status AddPage(const Video& video, std::int64_t first, std::int64_t most) {
    first = std::max<std::int64_t>(first, 0);
    const std::int64_t skipped = first % kSound.rate;
    const std::int64_t count = std::min(most, std::int64_t{kPageSeconds} * kSound.rate - skipped);
    std::vector<float> page((skipped + count) * kSound.channels);
    if (video.segment.has_sound) {
      const int seconds = static_cast<int>((skipped + count + kSound.rate - 1) / kSound.rate);
      ASSIGN_OR_RETURN(
          page, ReadSound(video, first / kSound.rate, seconds, video_source, nullptr, kSound));
    }
    written_samples += count;
    return Unwritable(writer.AddSound(
        std::span(page).subspan(skipped * kSound.channels, count * kSound.channels)));
  }

  ClipWriter& writer;
  const ClipWriter::Format& format;
  const Painter& painter;
  const TrackOverlays* overlays;  // May be null.
  const VideoSource& video_source;
  Monitor& monitor;
  double written_seconds = 0;
  std::int64_t written_samples = 0;
};

ClipWriter::Format FormatFor(std::span<const Cut> cuts, const Painter& painter, bool with_sound) {
  const auto shown =
      std::ranges::find_if(cuts, [](const Cut& cut) { return cut.video->segment.has_picture(); });
  if (shown == cuts.end()) return {.has_sound = with_sound};
  const Segment& first = shown->video->segment;
  const Size size = painter.Shrink({first.width, first.height});
  const auto even = [](int side) { return std::max(2, side / 2 * 2); };
  return {.size = {even(size.width), even(size.height)},
          .fps = static_cast<double>(first.frames) / std::max(first.duration, kRounding),
          .has_sound = with_sound && std::ranges::any_of(cuts, [](const Cut& cut) {
                         return cut.video->segment.has_sound;
                       })};
}

}  // namespace

absl::Status Footage::WriteClip(std::span<const Window> windows, const fs::path& path,
                                const Look& look, bool with_sound,
                                const RunOptions& options) const {
  if (windows.empty()) return QueryError("a clip takes at least one window");
  RETURN_IF_ERROR(CheckTargets({&path, 1}));
  if (!absl::EqualsIgnoreCase(path.extension().string(), ".mp4"))
    return QueryError("a clip is an MP4 file, so its name must end in .mp4, unlike ",
                      path.string());
  return Catching(kStorageError, [&]() -> absl::Status {
    Monitor monitor(options, {});
    FrameLocator locator(data(), [&] { return monitor.Poll(); });
    std::vector<Cut> cuts;
    std::vector<FrameRef> frames;
    for (const Window& window : windows) {
      ASSIGN_OR_RETURN(const Cut cut, locator.FramesOf(window));
      cuts.push_back(cut);
      for (std::uint32_t i = cut.first; i < cut.end; ++i) frames.push_back({cut.video->id, i});
    }
    ASSIGN_OR_RETURN(const Painter painter, Painter::For(data(), locator, frames, look, options));
    std::shared_ptr<const TrackOverlays> overlays;
    if (look.overlay) {
      ASSIGN_OR_RETURN(overlays, overlays_->Get(result_, data(), options));
    }

    ClipWriter::Format format = FormatFor(cuts, painter, with_sound);
    if (!format.has_picture() && !with_sound)
      return QueryError(cuts[0].video->source,
                        " is sound alone, so its clip cannot be without sound");
    format.threads = static_cast<int>(data().threads);
    const fs::path draft = DraftFor(path);
    const absl::Cleanup tidy = [&] { unlink(draft.c_str()); };
    const auto writer = ClipWriter::Create(draft, format);
    if (!writer.ok())
      return StorageError("cannot write ", path.string(), ": ", writer.status().message());
    monitor.progress.total = std::ssize(frames);
    CutAppender appender{**writer, format, painter, overlays.get(), locator.video_source(),
                         monitor};
    for (const Cut& cut : cuts) RETURN_IF_ERROR(appender.Add(cut));
    RETURN_IF_ERROR(Unwritable((*writer)->Finish()));
    fs::rename(draft, path);
    return absl::OkStatus();
  });
}

}  // namespace viva
