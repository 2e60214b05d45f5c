#include "exec/temporal/tracking/links.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "core/bytes.h"
#include "core/digest.h"
#include "vision/plates/spelling.h"
#include "vision/tracking/appearance.h"
#include "vision/tracking/tracker.h"

namespace viva {
namespace {

constexpr std::array kBoxCorners = {&Box::x1, &Box::y1, &Box::x2, &Box::y2};

CallKey LinksKey() {
  const std::string version(TrackerVersion());
  CallKey key(Hasher().Add(kLinksFunction).Add(version).Finish(), std::string(kLinksFunction),
              version, Type::Text());
  key.reads_intervals = true;
  return key;
}

// A look without its detections. Times count from the block's own video.
FrameLook BareLook(const TrackBlock& block, const CameraFrame& frame, const CameraFiles& files) {
  const Segment& segment = frame.video->segment;
  return {
      .time = files.Between(block.video(), *frame.video) + frame.time,
      .aspect = segment.has_picture() ? static_cast<double>(segment.width) / segment.height : 1};
}

// Readings of one plate differ a little, so the tracker goes by how alike they are, and not by
// whether they are equal. A doubtful reading may be far off, and says nothing.
void CompareAsPlates(FrameLook& look) {
  constexpr double kLeastScore = 0.9;
  look.embeddings_decide = true;
  for (Detection& found : look.found) {
    look.embeddings.push_back(PlateEmbedding(found.score >= kLeastScore ? found.label : ""));
    found.label.clear();
  }
}

std::int64_t HashOfLooks(const TrackBlock& block, const std::vector<bool>& has_room,
                         const TrackSettings& settings, const CameraFiles& files) {
  std::string key;
  Put(key, settings);
  for (std::size_t i = 0; i < block.looks.size(); ++i) {
    const FrameLook look = BareLook(block, block.looks[i], files);
    Put(key, look.time);
    Put(key, look.aspect);
    Put<bool>(key, has_room[i]);
    PutText(key, block.looks[i].seen->digest);
  }
  Hasher hasher;
  return HashOfArguments(key, hasher);
}

// A smoothed box is stored as its offset from the detection. So an entry does not say where
// anything was, and need not be erased with a neighbouring file that its margin reaches into.
std::string PackLinks(LinkedTracks linked, std::span<const FrameLook> looks) {
  std::string bytes;
  Put<std::uint32_t>(bytes, linked.wanted.size());
  for (const std::size_t look : linked.wanted) Put<std::uint32_t>(bytes, look);
  if (!linked.wanted.empty()) return bytes;
  Put<std::int32_t>(bytes, static_cast<std::int32_t>(linked.tracks.size()));
  std::ranges::move(linked.weak_tracks, std::back_inserter(linked.tracks));
  for (const TrackPath& path : linked.tracks) {
    const auto is_seen = [](const TrackStep& step) { return step.detection.has_value(); };
    Put<std::uint32_t>(bytes, std::ranges::count_if(path, is_seen));
    std::size_t before = 0;
    for (const auto& [look, detection, box] : path) {
      if (!detection) continue;
      Put<std::uint32_t>(bytes, look - std::exchange(before, look));
      Put<std::uint16_t>(bytes, *detection);
      const Box found = Ordered(looks[look].found[*detection].box);
      for (const auto corner : kBoxCorners) {
        // A box that the frame cuts off must stay on the edge, where a line may lie.
        const bool is_cut = found.*corner <= 0 || found.*corner >= 1;
        const double shift = is_cut ? 0 : std::clamp<double>(box.*corner, 0, 1) - found.*corner;
        Put(bytes, static_cast<std::int16_t>(std::lround(shift * kScoreSteps)));
      }
    }
  }
  return bytes;
}

// None if the bytes do not fit the block.
std::optional<BlockLinks> UnpackLinks(std::string_view bytes, const TrackBlock& block,
                                      const std::vector<bool>& has_room) {
  ByteReader reader(bytes);
  BlockLinks links;
  for (auto count = reader.Get<std::uint32_t>(); count > 0 && reader.ok(); --count) {
    const std::uint32_t look = links.wanted.emplace_back(reader.Get<std::uint32_t>());
    reader.Require(look < has_room.size() && has_room[look]);
  }
  if (links.wanted.empty()) links.real_tracks = reader.Get<std::int32_t>();
  while (reader.ok() && !reader.at_end()) {
    BlockTrack& track = links.tracks.emplace_back();
    std::uint32_t look = 0;
    for (auto count = reader.Get<std::uint32_t>(); count > 0 && reader.ok(); --count) {
      look += reader.Get<std::uint32_t>();
      const auto detection = reader.Get<std::uint16_t>();
      if (look >= block.looks.size() || detection >= block.looks[look].seen->found.size())
        return std::nullopt;
      Box box = Ordered(block.looks[look].seen->found[detection].box);
      for (const auto corner : kBoxCorners)
        box.*corner =
            (std::round(box.*corner * kScoreSteps) + reader.Get<std::int16_t>()) / kScoreSteps;
      track.push_back({look, detection, box});
    }
    reader.Require(!track.empty());
  }
  reader.Require(links.real_tracks <= std::ssize(links.tracks));
  return reader.ok() ? std::optional(std::move(links)) : std::nullopt;
}

// The looks at the live edge of a recording differ for each query, and would fill the cache.
bool ReachesLiveEdge(const TrackBlock& block) {
  const CameraFrame& last = block.looks.back();
  return last.video->MayGrow() && last.video->segment.duration - last.time < TrackBlock::kSeconds;
}

}  // namespace

absl::StatusOr<BlockLinks> LinkBlock(const TrackBlock& block, const std::vector<bool>& has_room,
                                     const TrackSettings& settings, const CameraFiles& files,
                                     QueryContext& context) {
  static const CallKey kKey = LinksKey();
  ResultCache& cache = context.store().results;
  const std::int64_t segment = block.video().segment.id;
  const auto frame = static_cast<std::uint32_t>(block.first_row.number);
  const std::uint32_t chunk = frame / kKey.frames_per_chunk;
  const std::int64_t hash = HashOfLooks(block, has_room, settings, files);
  ASSIGN_OR_RETURN(const ResultCache::Found stored, cache.Read(kKey, segment, chunk, {}));
  context.metrics->CountLoaded(stored.bytes);
  if (const std::optional<std::size_t> place = stored.chunk.Find(frame, hash, 0)) {
    if (auto links = UnpackLinks(stored.chunk.values.Text(*place), block, has_room))
      return *std::move(links);
  }

  std::vector<FrameLook> looks;
  for (const ObservedFrame& look : block.looks) {
    looks.push_back(BareLook(block, look, files));
    // The tracker needs rising times, and a damaged file may repeat one.
    if (looks.size() > 1)
      looks.back().time = std::max(looks.back().time, looks.end()[-2].time + 1e-6);
    looks.back().found = look.seen->found;
    looks.back().appearance = look.seen->appearance;
    if (look.seen->are_plates) CompareAsPlates(looks.back());
  }
  LinkedTracks linked = LinkTracks(looks, settings);
  std::erase_if(linked.wanted, [&](std::size_t look) { return !has_room[look]; });
  context.metrics->Count([&](Stats& stats) { stats.blocks_linked += linked.wanted.empty(); });
  const std::string bytes = PackLinks(std::move(linked), looks);
  if (!ReachesLiveEdge(block))
    cache.Add(kKey, segment, chunk, {{frame}, {hash}, Column::Repeat(Type::Text(), bytes, 1)});
  // Packing rounds, and the first query must give what later ones do.
  return UnpackLinks(bytes, block, has_room).value_or(BlockLinks());
}

std::vector<BlockTrack> GroupByTrackId(const TrackBlock& block) {
  std::vector<BlockTrack> tracks;
  absl::flat_hash_map<std::int64_t, std::size_t> places;
  for (std::uint32_t look = 0; look < block.looks.size(); ++look) {
    const std::vector<Detection>& found = block.looks[look].seen->found;
    for (std::uint32_t i = 0; i < found.size(); ++i) {
      const auto [place, is_new] = places.try_emplace(found[i].track_id.value_or(0), tracks.size());
      BlockTrack& track = is_new ? tracks.emplace_back() : tracks[place->second];
      if (track.empty() || track.back().look < look)
        track.push_back({look, i, Ordered(found[i].box)});
    }
  }
  if (block.looks.size() > 1)
    std::erase_if(tracks, [](const BlockTrack& track) { return track.size() == 1; });
  return tracks;
}

}  // namespace viva
