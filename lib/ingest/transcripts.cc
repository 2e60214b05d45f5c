#include "ingest/transcripts.h"

#include "media/player_clock.h"
#include "media/subtitles/cue_timing.h"
#include "media/subtitles/subtitle_file.h"

namespace viva {
namespace {

// Reads a subtitle file, with its cues counting from the video's first frame.
absl::StatusOr<SubtitleFile> ReadSidecar(const std::string& sidecar, const Video& video,
                                         const std::string& encoding,
                                         const VideoSource& video_source) {
  ASSIGN_OR_RETURN(const auto source, video_source.files->Open(sidecar));
  ASSIGN_OR_RETURN(SubtitleFile read, ReadSubtitleFile(*source, encoding));
  if (!read.first_frame && video.segment.has_picture() && !video.recording) {
    ASSIGN_OR_RETURN(const MappedVideo mapped, MapVideo(video, video_source));
    ASSIGN_OR_RETURN(read.first_frame, PlayerTimeOfFirstFrame(mapped.source, mapped.index));
  }
  const auto clock = [](std::int64_t milliseconds) {
    return absl::FormatDuration(absl::Milliseconds(milliseconds));
  };
  const std::int64_t first = read.cues.front().start;
  if (AlignCues(read.cues, read.first_frame.value_or(0), video.segment.duration)) return read;
  return MediaError("none of its cues lies within the video: the first is at ", clock(first),
                    ", and the video lasts ", clock(MillisecondOf(video.segment.duration)));
}

}  // namespace

absl::StatusOr<std::string> ReadTranscript(IngestedFile& file, const Video& video,
                                           const Video* before, const std::string& encoding,
                                           Session& session) {
  Files& files = *session.video_source().files;
  // A film's poster often has the film's name.
  if (video.segment.frames == 1) return video.segment.transcript;
  file.keeps_subtitles = !file.sidecars.ok();
  const std::vector<std::string> sidecars = file.sidecars.value_or(std::vector<std::string>());
  for (const std::string& sidecar : sidecars) files.Expect(sidecar);
  for (const std::string& sidecar : sidecars) {
    const absl::Status guessed =
        IsHttp(sidecar) ? files.Describe(sidecar).status() : absl::OkStatus();
    if (absl::IsNotFound(guessed)) continue;
    // An object store refuses a name that it does not have, so a refusal is worth no warning.
    if (guessed.code() == kMediaError) {
      file.keeps_subtitles = true;
      continue;
    }
    const absl::StatusOr<SubtitleFile> read =
        ReadSidecar(sidecar, video, encoding, session.video_source());
    if (!read.ok()) {
      file.warnings.push_back(
          absl::StrCat("cannot read the subtitles ", sidecar, ": ", read.status().message()));
      file.keeps_subtitles = true;
      continue;
    }
    ASSIGN_OR_RETURN(std::string digest, session.store().transcripts.Put(read->cues));
    if (!read->guessed_encoding.empty() && !(before && before->transcript == digest)) {
      file.warnings.push_back(absl::StrCat(sidecar, " was read as ", read->guessed_encoding,
                                           ", which is a guess. If its letters come out wrong, "
                                           "ingest it again with subtitle_encoding"));
    }
    if (!before || before->transcript.empty()) file.keeps_subtitles = false;
    return digest;
  }
  if (files.network().stop_token().stop_requested()) return Stopped();
  return video.segment.transcript;
}

}  // namespace viva
