// PURGE of a video table. What another table still has stays with that table: its history, its
// corrections, and the footage of a recording.

#include <algorithm>
#include <limits>

#include "core/values.h"
#include "erasure/purge.h"
#include "plan/columns.h"

namespace viva {
namespace {

// The parts of `times` that lie in none of `cuts`.
TimeIntervals Outside(const TimeIntervals& times, const TimeIntervals& cuts) {
  TimeIntervals rest;
  for (auto [start, end] : times) {
    for (const auto& [from, to] : cuts) {
      if (to <= start || from >= end) continue;
      if (from > start + kTimeSlack) rest.emplace_back(start, from);
      start = to;
    }
    if (start < end - kTimeSlack) rest.emplace_back(start, end);
  }
  return rest;
}

// A PurgeTarget, with what the purge works out about it.
struct VideoCut {
  // Whether an entry, of any version, is of the same video.
  bool Names(const Video& other) const {
    if (video.recording) return other.segment.id == video.segment.id;
    if (!is_whole) return other.source == video.source && other.segment.id == video.segment.id;
    return other.source == video.source || (takes_earlier_names && other.arrival == video.arrival);
  }

  Video video;
  TimeIntervals times;
  bool is_whole = false;
  bool takes_earlier_names = true;  // False if this is the earlier name of a video that stays.
  std::vector<bool> frames;         // The frames whose results are erased, unless is_whole.
  std::vector<std::pair<std::int64_t, std::int64_t>> held;  // See Recording::purged.
  bool is_elsewhere = false;                                // Another table still has the video.
};

class VideoPurge {
 public:
  VideoPurge(Erasure& erasure, const Table& table, std::vector<VideoCut> cuts)
      : erasure_(erasure), store_(erasure.store), table_(table), cuts_(std::move(cuts)) {}

  absl::Status Run(PurgeCause cause) {
    for (VideoCut& cut : cuts_) {
      by_segment_[cut.video.segment.id].push_back(&cut);
      by_source_[cut.video.source].push_back(&cut);
      by_arrival_[cut.video.arrival].push_back(&cut);
    }
    FindOtherHolders();
    for (VideoCut& cut : cuts_) {
      // Retention has looked before, but a clone may have been made since.
      if (cause == PurgeCause::kRetention && cut.is_elsewhere) cut.times.clear();
      if (cut.video.recording) RETURN_IF_ERROR(EraseFootage(cut));
    }
    for (const Table& table : erasure_.history()) RETURN_IF_ERROR(EditTable(table));
    for (const auto& [id, segment] : touched_) RETURN_IF_ERROR(EraseDerivedData(segment));
    if (cause == PurgeCause::kRetention || touched_.empty()) return absl::OkStatus();
    return erasure_.EraseResultsOfValues(table_, lost_, [&](auto visit) {
      visit(PerVideoValues(rest_));
      return absl::OkStatus();
    });
  }

 private:
  bool IsOwn(const Table& table) const { return absl::EqualsIgnoreCase(table.name, table_.name); }

  std::vector<VideoCut*> CutsOf(const Video& video) {
    std::vector<VideoCut*> cuts = by_segment_[video.segment.id];
    for (const auto* more : {&by_source_[video.source], &by_arrival_[video.arrival]})
      cuts.insert(cuts.end(), more->begin(), more->end());
    std::erase_if(cuts, [&](const VideoCut* cut) { return !cut->Names(video); });
    SortDistinct(cuts);
    return cuts;
  }

  // A recording's file may also have been ingested, under any path that leads to it.
  void FindOtherHolders() {
    std::map<std::int64_t, std::vector<VideoCut*>> recordings;  // By inode.
    for (VideoCut& cut : cuts_) {
      if (const auto stamp = cut.video.recording ? StampOf(cut.video.source) : std::nullopt)
        recordings[stamp->inode].push_back(&cut);
    }
    for (const Table& table : erasure_.catalog().tables) {
      for (const Video& video : table.videos) {
        std::vector<VideoCut*> cuts = IsOwn(table) ? std::vector<VideoCut*>() : CutsOf(video);
        const bool may_be_one =
            !recordings.empty() && !video.recording && video.source.ends_with(".ts");
        if (const auto stamp = may_be_one ? StampOf(video.source) : std::nullopt) {
          for (VideoCut* cut : recordings[stamp->inode]) {
            if (std::error_code error;
                std::filesystem::equivalent(video.source, cut->video.source, error))
              cuts.push_back(cut);
          }
        }
        for (VideoCut* cut : cuts) {
          cut->is_elsewhere = true;
          holders_[cut].emplace_back(&table, &video);
          if (!cut->video.recording) WarnOfHolder(table, video);
        }
      }
    }
  }

  void WarnOfHolder(const Table& table, const Video& video) {
    erasure_.Warn(table.name, " still lists ", video.source,
                  ", so its rows can still be read; to prevent that, purge the whole video there");
  }

  // A recording loses each fragment that the cut touches.
  absl::Status EraseFootage(VideoCut& cut) {
    const Video& video = cut.video;
    ASSIGN_OR_RETURN(const Fragments all, store_.segments.fragments().All(video.segment.id));
    const auto is_touched = [&](const Fragment& one) {
      return Touches(cut.times, one.StartSeconds(), one.EndSeconds());
    };
    // Fragments that have come since the cut was found are not named, unless all of the video is.
    cut.is_whole |= std::ranges::all_of(
        all, [&](const Fragment& one) { return is_touched(one) || !video.recording->Has(one); });
    Fragments gone;
    TimeIntervals widened;
    for (const Fragment& fragment : all) {
      if (!cut.is_whole && !is_touched(fragment)) continue;
      widened.emplace_back(fragment.StartSeconds(), fragment.EndSeconds());
      bool is_held = false;
      for (const auto& [table, holder] : holders_[&cut]) {
        if (holder->recording && !holder->recording->Has(fragment)) continue;
        is_held = true;
        WarnOfHolder(*table, *holder);
      }
      if (is_held) {
        cut.held.emplace_back(fragment.first_frame, fragment.end_frame);
        continue;
      }
      gone.push_back(fragment);
      erasure_.counts.recorded_bytes += fragment.size;
      cut.frames.resize(fragment.end_frame);
      std::fill(cut.frames.begin() + fragment.first_frame, cut.frames.end(), true);
    }
    cut.times = std::move(widened);
    if (gone.empty() && !all.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(store_.segments.fragments().Erase(video.segment.id, gone));
    const Recording& recording = video.recording.value();
    return erasure_.eraser.AddPending({video.source, recording.relative_path, recording.host,
                                       gone.size() == all.size() ? Fragments() : gone});
  }

  absl::Status EditTable(const Table& table) {
    // By segment, the times whose corrections are erased, unless a remaining copy has the segment.
    std::map<std::int64_t, TimeIntervals> corrected;
    std::set<std::int64_t> copies;
    Table lost{.metadata = table.metadata};
    if (table.id == table_.id) rest_.metadata = table.metadata;
    for (const Video& video : table.videos) {
      std::vector<VideoCut*> cuts = CutsOf(video);
      std::erase_if(cuts, [&](const VideoCut* cut) { return cut->is_elsewhere && !IsOwn(table); });
      const bool is_present = erasure_.IsPresent(video.id);
      if (cuts.empty() && is_present) copies.insert(video.segment.id);
      if (!cuts.empty()) touched_[video.segment.id] = video.segment;
      if (std::ranges::any_of(cuts, &VideoCut::is_whole)) {
        corrected[video.segment.id] = {{0, std::numeric_limits<double>::infinity()}};
        erasure_.counts.videos += is_present;
        lost.videos.Edit().push_back(video);
        RETURN_IF_ERROR(erasure_.Remove(video.id));
        continue;
      }
      named_.insert(video.segment.id);
      if (is_present) listed_.insert(video.segment.id);
      if (is_present && cuts.empty()) uncut_.insert(video.segment.id);
      if (is_present && table.id == table_.id) rest_.videos.Edit().push_back(video);
      if (cuts.empty()) continue;
      corrected.try_emplace(video.segment.id, cuts[0]->times);
      RETURN_IF_ERROR(CutVideo(table, video, *cuts[0]));
    }
    lost_.push_back(PerVideoValues(lost));
    // All of a video's corrections are written anew, which keeps their order.
    for (Correction correction : table.corrections) {
      const auto times = corrected.find(correction.segment);
      if (times == corrected.end() || copies.contains(correction.segment)) continue;
      const TimeIntervals rest = Outside(correction.times, times->second);
      const bool is_cut = std::exchange(correction.times, rest) != rest;
      erasure_.counts.corrections += is_cut && erasure_.IsPresent(correction.id);
      if (rest.empty()) {
        RETURN_IF_ERROR(erasure_.Remove(correction.id));
      } else if (is_cut) {
        RETURN_IF_ERROR(erasure_.Replace(ToEntry(correction, table.id)));
      } else if (erasure_.IsPresent(correction.id)) {
        erasure_.MoveToEnd(ToEntry(correction, table.id));
      }
    }
    return absl::OkStatus();
  }

  absl::Status CutVideo(const Table& table, Video video, const VideoCut& cut) {
    const std::string before = ToEntry(video, table.id).body;
    if (video.recording) {
      std::ranges::copy(cut.held, std::back_inserter(video.recording->purged));
    } else if (erasure_.IsPresent(video.id)) {
      WarnOfHolder(table, video);
    }
    ASSIGN_OR_RETURN(video.transcript, RestOfTranscript(video, cut.times));
    const Entry rest = ToEntry(video, table.id);
    return rest.body == before ? absl::OkStatus() : erasure_.Replace(rest);
  }

  absl::StatusOr<std::string> RestOfTranscript(const Video& video, const TimeIntervals& times) {
    if (video.transcript.empty()) return "";
    ASSIGN_OR_RETURN(Cues cues, store_.transcripts.Read(video));
    std::erase_if(cues, [&](const Cue& cue) {
      return Touches(times, static_cast<double>(cue.start) / 1000,
                     static_cast<double>(cue.end) / 1000);
    });
    return store_.transcripts.Put(cues);
  }

  // Erases the results, images and transcript that belong to the content, whichever video has it.
  absl::Status EraseDerivedData(const Segment& segment) {
    if (!named_.contains(segment.id)) return erasure_.EraseSegment(segment);
    const auto any = [](const auto&...) { return true; };
    const std::vector<VideoCut*>& cuts = by_segment_[segment.id];
    if (!listed_.contains(segment.id) && std::ranges::all_of(cuts, &VideoCut::is_whole)) {
      RETURN_IF_ERROR(erasure_.EraseStoredImages(segment));
      RETURN_IF_ERROR(erasure_.EraseIntermediates(segment));
      return erasure_.EraseResults(segment.id, any, any);
    }
    std::string transcript = segment.transcript;
    for (const VideoCut* cut : cuts) {
      if (cut->frames.empty()) continue;
      RETURN_IF_ERROR(erasure_.EraseStoredImages(segment));
      RETURN_IF_ERROR(erasure_.EraseIntermediates(segment, &cut->frames));
      // How far a result on sound or on a clip reaches is not stored, so all of a video's go.
      // So do all of a file of sound alone, whose frame numbers differ from table to table.
      const auto is_within = [&](const Eraser::Origin& origin, const Chunk& chunk, std::size_t i) {
        return origin.reads_intervals || !segment.has_picture() ||
               (chunk.frames[i] < cut->frames.size() && cut->frames[chunk.frames[i]]);
      };
      RETURN_IF_ERROR(erasure_.EraseResults(segment.id, any, is_within));
      if (uncut_.contains(segment.id)) continue;
      ASSIGN_OR_RETURN(transcript, RestOfTranscript({.transcript = transcript}, cut->times));
    }
    return erasure_.eraser.SetTranscript(segment.id, transcript);
  }

  Erasure& erasure_;
  Store& store_;
  const Table& table_;
  std::vector<VideoCut> cuts_;
  absl::flat_hash_map<std::int64_t, std::vector<VideoCut*>> by_segment_;
  absl::flat_hash_map<std::string, std::vector<VideoCut*>> by_source_;
  absl::flat_hash_map<std::int64_t, std::vector<VideoCut*>> by_arrival_;
  std::map<const VideoCut*, std::vector<std::pair<const Table*, const Video*>>> holders_;

  // EditTable fills the remaining members. The first four hold the ids of segments.
  std::map<std::int64_t, Segment> touched_;  // An entry of the segment was cut or removed.
  std::set<std::int64_t> named_;             // An entry of it is left in some version.
  std::set<std::int64_t> listed_;            // A table lists it now.
  std::set<std::int64_t> uncut_;             // A table lists it now, as a video that is not cut.
  std::vector<Batch> lost_;                  // The paths and metadata of the removed entries.
  Table rest_;                               // The videos that the table is left with.
};

}  // namespace

absl::StatusOr<Result> PurgeVideos(Session& session, const Table& table,
                                   std::vector<PurgeTarget> targets, PurgeCause cause,
                                   QueryReport report) {
  std::map<std::int64_t, std::string_view> present;  // Sources, by arrival.
  for (const Video& video : table.videos) present[video.arrival] = video.source;
  std::vector<VideoCut> cuts;
  std::set<std::int64_t> recordings;
  for (auto& [video, times] : targets) {
    if (video.recording && !recordings.insert(video.segment.id).second) continue;
    session.video_source().files->Forget(video.Address(), video.stamp);
    VideoCut& cut = cuts.emplace_back(std::move(video), std::move(times));
    const Segment& segment = cut.video.segment;
    cut.is_whole =
        cause == PurgeCause::kStatement && Outside({{0, segment.duration}}, cut.times).empty();
    const auto now = present.find(cut.video.arrival);
    cut.takes_earlier_names = now == present.end() || now->second == cut.video.source;
    if (cut.is_whole || cut.video.recording) continue;
    // This may read the video, so it is done before the transaction.
    ASSIGN_OR_RETURN(const Timeline timeline, LoadTimeline(cut.video, session.video_source()));
    for (std::size_t frame = 0; frame < timeline.frames(); ++frame)
      cut.frames.push_back(Touches(cut.times, timeline.Time(frame), timeline.Time(frame + 1)));
  }
  Erasure erasure(session);
  VideoPurge purge(erasure, table, std::move(cuts));
  const auto scrub =
      cause == PurgeCause::kStatement ? Erasure::Scrub::kWholeFile : Erasure::Scrub::kDeletedRows;
  return erasure.Run("purge", scrub, [&] { return purge.Run(cause); }, std::move(report));
}

}  // namespace viva
