#include "statements/statements.h"

#include <map>

#include "core/lru_cache.h"
#include "core/values.h"
#include "engine/parallel_for.h"
#include "engine/queries.h"
#include "engine/result_data.h"
#include "files/url.h"

namespace viva {
namespace {

struct Download {
  const Video* video;
  Rows frames;
  absl::Status status = Stopped();  // Until the download has run.
};

}  // namespace

absl::StatusOr<Result> Prefetch(Session& session, const Query& wanted) {
  const Stopwatch watch;
  const QueryNode& query = NodeOf(wanted);
  if (!query.IsOneTable())
    return QueryError("PREFETCH is on one table, with no more than WHERE, USING HINT and WITH");
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  const Table* table = FindNamed(catalog->tables, query.from[0].table);
  if (table && !table->holds_video())
    return QueryError(table->name, " is an ordinary table, and has no video to fetch");

  std::vector<Download> downloads;
  std::int64_t rows = 0;
  const auto list = [&](const Batch& batch) {
    rows += static_cast<std::int64_t>(batch.size);
    std::map<std::int64_t, Rows> by_video;
    for (const std::int64_t handle : batch.columns[0].data().ints)
      by_video[FromHandle(handle).video_id].push_back(FromHandle(handle).frame_number);
    for (auto& [id, frames] : by_video) {
      if (const Video* video = catalog->FindVideo(id); IsUrl(video->source))
        downloads.push_back({video, std::move(frames)});
    }
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(QueryReport report, RunQuery(session, catalog, wanted.Select({"frame"}), list,
                                                {}, HintUse::kNamedAndGeneral));

  LruCache<const Video*, MappedVideo> maps(Network::kRequestsAtOnce);
  const auto fetch = [&](const Video& video, const Rows& frames) -> absl::Status {
    if (session.cluster()) return session.cluster()->Fetch(video, frames);
    ASSIGN_OR_RETURN(const auto mapped,
                     maps.Get(&video, [&] { return MapVideo(video, session.video_source()); }));
    return Unreadable(video, mapped->source->Fetch(mapped->RangesFor(frames, true)));
  };
  ParallelFor(session, downloads.size(), true, [&](std::size_t i, const std::stop_token&) {
    Download& download = downloads[i];
    download.status =
        Catching(kMediaError, [&] { return fetch(*download.video, download.frames); });
    return download.status.ok();
  });
  RETURN_IF_ERROR(session.monitor().Poll());
  for (const Download& download : downloads) {
    if (download.status.code() != kStopped) RETURN_IF_ERROR(download.status);
  }

  report.stats.bytes_fetched += session.video_source().files->network().TakeBytesFetched();
  report.stats.seconds = watch.seconds();
  const std::int64_t most = session.video_source().files->manager().cache().most_bytes();
  if (!session.cluster() && !downloads.empty() && report.stats.bytes_fetched > most) {
    session.Warn(report.warnings, "PREFETCH fetched ", report.stats.bytes_fetched,
                 " bytes, but the video cache holds only the last ", most);
  }
  return CountResult(rows, std::move(report));
}

const bool kPrefetch = RegisterStatement({"PREFETCH"}, [](const StatementParser& in) {
  return Defer(Prefetch, in.ParseRowsWithSettings());
});

}  // namespace viva
