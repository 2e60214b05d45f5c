#include <algorithm>

#include "engine/select.h"
#include "files/url.h"
#include "statements/statements.h"
#include "viva/footage.h"

namespace viva {
namespace {

constexpr std::size_t kMostRowsExplored = 20;
constexpr double kSecondsAround = 5;
constexpr std::int64_t kMostBytesAround = 32 << 20;

// Whoever asks for a few rows looks at them next, and at the footage around them. So if the query
// has a LIMIT and fetched video, this starts fetching that footage, which goes on after the
// statement.
void PrefetchNeighbours(Session& session, const Query& query, const Catalog& catalog,
                        const Result& result) {
  const Footage footage(result);
  if (!NodeOf(query).limit || result.stats().bytes_fetched == 0 || session.cluster() ||
      !footage.has_places()) {
    return;
  }
  std::int64_t room =
      std::min(kMostBytesAround, session.video_source().files->manager().cache().most_bytes() / 8);
  const auto places = footage.Locate(0, kMostRowsExplored);
  for (std::size_t row = 0; places.ok() && row < places->size(); ++row) {
    const std::optional<Footage::Place>& place = (*places)[row];
    const Video* video = place ? catalog.FindVideo(place->frame.video_id) : nullptr;
    if (!place || !video || !IsUrl(video->source)) continue;
    const absl::StatusOr<Timeline> timeline = LoadTimeline(*video, session.video_source());
    const absl::StatusOr<MappedVideo> mapped = MapVideo(*video, session.video_source());
    if (!timeline.ok() || !mapped.ok()) return;
    const Rows around = RowRange(FramesBefore(*timeline, place->window.start - kSecondsAround),
                                 FramesBefore(*timeline, place->window.end + kSecondsAround));
    std::vector<ByteRange> ranges = mapped->RangesFor(around, false);
    for (ByteRange& range : ranges) {
      range.end = std::min(range.end, range.begin + room);
      room -= range.end - range.begin;
    }
    std::erase_if(ranges, [](const ByteRange& range) { return range.begin == range.end; });
    mapped->source->WillRead(ranges);
    session.KeepPrefetching();
    if (room == 0) return;
  }
}

}  // namespace

absl::StatusOr<Result> Select(Session& session, const Query& query) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, query));
  ASSIGN_OR_RETURN(const auto select, PlannedSelect::Of(session, snapshot));
  ASSIGN_OR_RETURN(const auto data, select->Run());
  Result result(data);
  PrefetchNeighbours(session, query, *snapshot.catalog, result);
  return result;
}

}  // namespace viva
