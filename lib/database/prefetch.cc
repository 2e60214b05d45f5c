#include "database/prefetch.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/recent.h"
#include "core/values.h"
#include "database/chores.h"
#include "database/queries.h"
#include "database/result_data.h"
#include "files/url.h"
#include "viva/footage.h"

namespace viva {
namespace {

constexpr std::size_t kMostRowsExplored = 20;
constexpr double kSecondsAround = 5;
constexpr std::int64_t kMostBytesAround = 32 << 20;

struct Errand {
  const Video* video;
  Rows frames;
  absl::Status status = Stopped();  // Until it is done.
};

Rows FramesAround(const Window& window, const Timeline& timeline) {
  const auto frames = std::views::iota(std::size_t{0}, timeline.frames());
  const auto frames_before = [&](double time) {
    return std::ranges::lower_bound(frames, time, {}, [&](auto i) { return timeline.Time(i); }) -
           frames.begin();
  };
  return RowRange(frames_before(window.start - kSecondsAround),
                  frames_before(window.end + kSecondsAround));
}

}  // namespace

absl::StatusOr<Result> Prefetch(Session& session, const statement::Prefetch& prefetch) {
  const Stopwatch watch;
  const QueryNode& query = NodeOf(prefetch.rows);
  if (!query.IsOneTable())
    return QueryError("PREFETCH is on one table, with no more than WHERE, USING HINT and WITH");
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  const Table* table = FindNamed(catalog->tables, query.from[0].table);
  if (table && !table->holds_video())
    return QueryError(table->name, " is an ordinary table, and has no video to fetch");

  std::vector<Errand> errands;
  std::int64_t rows = 0;
  const auto list = [&](const Batch& batch) {
    rows += static_cast<std::int64_t>(batch.size);
    std::map<std::int64_t, Rows> by_video;
    for (const std::int64_t handle : batch.columns[0].data().ints)
      by_video[FromHandle(handle).video_id].push_back(FromHandle(handle).frame_number);
    for (auto& [id, frames] : by_video) {
      if (const Video* video = catalog->FindVideo(id); IsUrl(video->source))
        errands.push_back({video, std::move(frames)});
    }
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(QueryReport report, RunQuery(session, catalog, prefetch.rows.Select({"frame"}),
                                                list, {}, HintUse::kNamedAndGeneral));

  Recent<const Video*, MappedVideo> maps(Network::kRequestsAtOnce);
  const auto fetch = [&](const Video& video, const Rows& frames) -> absl::Status {
    if (session.courier) return session.courier->Fetch(video, frames);
    ASSIGN_OR_RETURN(const auto mapped,
                     maps.Get(&video, [&] { return MapVideo(video, session.archive); }));
    return Unreadable(video, mapped->source->Fetch(mapped->RangesFor(frames, true)));
  };
  DoChores(session, errands.size(), true, [&](std::size_t i, const std::stop_token&) {
    Errand& errand = errands[i];
    errand.status = Catching(kMediaError, [&] { return fetch(*errand.video, errand.frames); });
    return errand.status.ok();
  });
  RETURN_IF_ERROR(session.monitor.Poll());
  for (const Errand& errand : errands) {
    if (errand.status.code() != kStopped) RETURN_IF_ERROR(errand.status);
  }

  report.stats.bytes_fetched += session.archive.files->network().TakeBytesFetched();
  report.stats.seconds = watch.seconds();
  const std::int64_t most = session.archive.files->manager().cache().most_bytes();
  if (!session.courier && !errands.empty() && report.stats.bytes_fetched > most) {
    session.Log(LogLevel::kWarning, report.warnings.emplace_back(absl::StrCat(
                                        "PREFETCH fetched ", report.stats.bytes_fetched,
                                        " bytes, but the video cache holds only the last ", most)));
  }
  return CountResult(rows, std::move(report));
}

void PrefetchNeighbours(Session& session, const Query& query, const Catalog& catalog,
                        const Result& result) {
  const Footage footage(result);
  if (!NodeOf(query).limit || result.stats().bytes_fetched == 0 || session.courier ||
      !footage.has_places()) {
    return;
  }
  std::int64_t room =
      std::min(kMostBytesAround, session.archive.files->manager().cache().most_bytes() / 8);
  const auto places = footage.Locate(0, kMostRowsExplored);
  for (std::size_t row = 0; places.ok() && row < places->size(); ++row) {
    const std::optional<Footage::Place>& place = (*places)[row];
    const Video* video = place ? catalog.FindVideo(place->frame.video_id) : nullptr;
    if (!place || !video || !IsUrl(video->source)) continue;
    const absl::StatusOr<Timeline> timeline = LoadTimeline(*video, session.archive);
    const absl::StatusOr<MappedVideo> mapped = MapVideo(*video, session.archive);
    if (!timeline.ok() || !mapped.ok()) return;
    std::vector<ByteRange> ranges =
        mapped->RangesFor(FramesAround(place->window, *timeline), false);
    for (ByteRange& range : ranges) {
      range.end = std::min(range.end, range.begin + room);
      room -= range.end - range.begin;
    }
    std::erase_if(ranges, [](const ByteRange& range) { return range.begin == range.end; });
    mapped->source->WillRead(ranges);
    session.fetches_on = true;
    if (room == 0) return;
  }
}

}  // namespace viva
