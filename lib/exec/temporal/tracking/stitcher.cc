#include "exec/temporal/tracking/stitcher.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

namespace viva {
namespace {

// How far a track is followed back through rows that the query does not want. It bounds what a
// parked car costs a query of one minute.
constexpr double kUnwantedSecondsFollowed = 2 * TrackBlock::kSeconds;

}  // namespace

std::int64_t IdOfDetection(const CameraFrame& frame, std::size_t detection) {
  constexpr std::int64_t kIdsPerFrame = kMostBoxesTracked;
  constexpr std::int64_t kIdsPerVideo = kIdsPerFrame * 100'000'000;
  return frame.video->id * kIdsPerVideo + frame.number * kIdsPerFrame +
         static_cast<std::int64_t>(detection);
}

TrackStitcher::Joints& TrackStitcher::JointsOf(const TrackBlock& block) {
  const auto [entry, is_new] = joints_.try_emplace(block.key());
  Joints& joints = entry->second;
  if (!is_new) return joints;
  joints.start = block.first_row.elapsed;
  for (const BlockTrack& track : block.tracks) {
    const auto own = std::ranges::partition_point(
        track, [&](const BlockStep& step) { return block.IsBefore(block.looks[step.look]); });
    const BlockStep& first = own == track.end() ? track.back() : *own;
    joints.tracks.push_back({.first_id = IdOfDetection(block.looks[first.look], first.detection),
                             .starts_before = own != track.begin()});
  }
  return joints;
}

// Going back from the border, a detection that both blocks have joins two tracks not yet joined. A
// track that ends before the border takes no place from one that goes on.
absl::Status TrackStitcher::Stitch(std::int64_t key) {
  ASSIGN_OR_RETURN(const BlockPtr block, blocks_.Get(key));
  Joints& joints = JointsOf(*block);
  std::set<std::pair<std::int64_t, std::int32_t>> continued;
  BlockPtr before;
  for (std::size_t look = block->Find(block->first_row).value_or(0); look-- > 0;) {
    const ObservedFrame& frame = block->looks[look];
    for (std::size_t i = 0; i < frame.seen->found.size(); ++i) {
      const std::int32_t ours = block->track_of[look][i];
      if (ours == TrackBlock::kNoTrack || joints.tracks[ours].earlier ||
          block->IsBefore(block->looks[block->tracks[ours].back().look]))
        continue;
      if (!before || !before->Owns(frame)) {
        ASSIGN_OR_RETURN(const std::int64_t owner, blocks_.KeyOf(frame));
        ASSIGN_OR_RETURN(before, blocks_.Get(owner));
        JointsOf(*before);
      }
      const std::optional<std::size_t> same = before->Find(frame);
      const std::int32_t theirs = same ? before->track_of[*same][i] : TrackBlock::kNoTrack;
      if (theirs != TrackBlock::kNoTrack && continued.emplace(before->key(), theirs).second)
        joints.tracks[ours].earlier = {before->key(), theirs};
    }
  }
  joints.is_stitched = true;
  return absl::OkStatus();
}

absl::StatusOr<std::optional<TrackPart>> TrackStitcher::Earlier(TrackPart part) {
  if (!joints_.contains(part.block)) {
    ASSIGN_OR_RETURN(const BlockPtr block, blocks_.Get(part.block));
    JointsOf(*block);
  }
  const Joints& joints = joints_.at(part.block);
  if (joints.tracks[part.track].starts_before && !joints.is_stitched)
    RETURN_IF_ERROR(Stitch(part.block));
  return joints.tracks[part.track].earlier;
}

absl::StatusOr<std::optional<TrackPart>> TrackStitcher::Later(const TrackBlock& block,
                                                              std::int32_t track) {
  const auto is_later = [&](const BlockStep& step) {
    return block.looks[step.look].elapsed >= block.until;
  };
  const auto step = std::ranges::find_if(block.tracks[track], is_later);
  if (step == block.tracks[track].end()) return std::nullopt;
  ASSIGN_OR_RETURN(const std::int64_t key, blocks_.KeyOf(block.looks[step->look]));
  ASSIGN_OR_RETURN(const BlockPtr after, blocks_.Get(key));
  const std::optional<std::size_t> same = after->Find(block.looks[step->look]);
  if (!same || after->track_of[*same][step->detection] == TrackBlock::kNoTrack) return std::nullopt;
  return TrackPart{key, after->track_of[*same][step->detection]};
}

absl::StatusOr<bool> TrackStitcher::IsWanted(std::int64_t key) {
  std::optional<bool>& is_wanted = joints_.at(key).is_wanted;
  if (!within_ || is_wanted.has_value()) return is_wanted.value_or(true);
  ASSIGN_OR_RETURN(const TrackBlock outline, blocks_.Outline(key));
  std::vector<std::int64_t> rows;
  for (const CameraFrame& row : outline.rows) rows.push_back(row.handle());
  ASSIGN_OR_RETURN(const Column passes, within_->Run(std::move(rows)));
  return is_wanted.emplace(CountSet(passes.Truths()) > 0);
}

absl::Status TrackStitcher::TestRows(const TrackBlock& block, double since) {
  if (tested_.block != block.key()) tested_ = {.block = block.key()};
  std::vector<CameraFrame> added;  // The latest first.
  if (tested_.rows.empty()) added.assign(block.rows.rbegin(), block.rows.rend());
  for (CameraFrame first = added.empty() ? tested_.rows[0] : added.back(); first.elapsed > since;) {
    ASSIGN_OR_RETURN(const auto before, blocks_.frames().RowBeside(first, false));
    if (!before) break;
    first = added.emplace_back(*before);
  }
  if (added.empty()) return absl::OkStatus();
  std::ranges::reverse(added);
  // A scan has a camera's files in the order in which they were ingested.
  std::vector<std::int64_t> handles;
  for (const CameraFrame& row : added) handles.push_back(row.handle());
  std::ranges::sort(handles);
  ASSIGN_OR_RETURN(const Column passes, within_->Run(handles));
  std::vector<bool> are_wanted;
  for (const CameraFrame& row : added)
    are_wanted.push_back(
        passes.IsTrue(std::ranges::lower_bound(handles, row.handle()) - handles.begin()));
  tested_.rows.insert(tested_.rows.begin(), added.begin(), added.end());
  tested_.are_wanted.insert(tested_.are_wanted.begin(), are_wanted.begin(), are_wanted.end());
  return absl::OkStatus();
}

absl::Status TrackStitcher::CutVisits(const TrackBlock& block, std::span<ZoneStay> stays) {
  if (stays.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(TestRows(block, stays.front().from + kBlockBorderSlack));
  const auto on_screen_at = [&](double elapsed) {
    const auto next = std::ranges::upper_bound(tested_.rows, elapsed + kBlockBorderSlack, {},
                                               &CameraFrame::elapsed);
    return tested_.are_wanted.begin() + std::max<std::ptrdiff_t>(next - tested_.rows.begin(), 1) -
           1;
  };
  const ZoneStay* last = nullptr;  // The visit's latest wanted stay.
  for (ZoneStay& stay : stays) {
    if (stay.enters) last = nullptr;
    const auto row = on_screen_at(stay.from);
    if (!*row) continue;
    stay.enters = !last || (stay.from - last->until > job_.settings.max_gap + kBlockBorderSlack &&
                            std::find(on_screen_at(last->from), row, false) != row);
    last = &stay;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::int64_t> TrackStitcher::IdOf(const TrackBlock& block, std::int32_t track) {
  if (!job_.has_ids) return 0;
  if (job_.is_linked) {
    const BlockStep& first = block.tracks[track].front();
    return block.looks[first.look].seen->found[first.detection].track_id.value_or(0);
  }
  JointsOf(block);
  // Only a wanted block's id is kept, since how far back the others lead depends on the start.
  std::vector<Joint*> wanted;
  double last_wanted = block.first_row.elapsed;
  std::optional<std::int64_t> id;
  for (TrackPart part{block.key(), track}; !id;) {
    Joints& joints = joints_.at(part.block);
    Joint& joint = joints.tracks[part.track];
    if (id = joint.id; id) break;
    ASSIGN_OR_RETURN(const bool is_wanted, part.block == block.key() ? true : IsWanted(part.block));
    if (is_wanted) {
      wanted.push_back(&joint);
      last_wanted = joints.start;
    }
    const bool gives_up = last_wanted - joints.start > kUnwantedSecondsFollowed - 1;
    ASSIGN_OR_RETURN(const std::optional<TrackPart> earlier,
                     gives_up ? std::optional<TrackPart>() : Earlier(part));
    if (!earlier) id = joint.first_id;
    part = earlier.value_or(part);
  }
  for (Joint* joint : wanted) joint->id = id;
  return id.value_or(0);
}

}  // namespace viva
