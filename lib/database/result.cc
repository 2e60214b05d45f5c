#include "viva/result.h"

#include <algorithm>
#include <stdexcept>

#include "core/status.h"
#include "database/result_data.h"
#include "exec/monitor.h"
#include "exec/sounds.h"

namespace viva {

std::shared_ptr<internal::ResultData> NewResultData(const Session& session,
                                                    std::shared_ptr<const Catalog> catalog,
                                                    const Query& query) {
  auto data = std::make_shared<internal::ResultData>();
  data->zone = session.zone;
  data->catalog = std::move(catalog);
  data->query = query;
  data->Attach(session);
  data->inputs = data->catalog;
  return data;
}

void internal::ResultData::Attach(const Session& session) {
  if (const std::shared_ptr<Engine> open = session.engine.lock()) database = open->path();
  engine = session.engine;
  store = session.store;
  files = session.archive.files->network().manager();
  threads = session.pool.size();
}

absl::StatusOr<Result> internal::ResultData::Attached(const Session& session,
                                                      absl::StatusOr<Result> result) {
  if (!result.ok() || result->data_->inputs) return result;
  // The statement has just made it, so nothing else reads it yet.
  ResultData& data = *std::const_pointer_cast<ResultData>(result->data_);
  data.Attach(session);
  // The statement is done, and must not be reported as failed.
  data.inputs = session.store->catalog.Newest().value_or(nullptr);
  return result;
}

absl::StatusOr<Result> MakeResult(std::vector<Field> columns,
                                  const std::vector<std::vector<Value>>& rows, QueryReport report,
                                  absl::TimeZone zone) {
  const auto data = std::make_shared<internal::ResultData>();
  data->zone = zone;
  if (!rows.empty()) RETURN_IF_ERROR(data->rows.Add(Batch::Of(columns, rows)));
  data->report = std::move(report);
  data->report.columns = std::move(columns);
  return Result(data);
}

absl::StatusOr<Result> CountResult(std::int64_t rows, QueryReport report) {
  return MakeResult({{"count", Type::BigInt()}}, {std::vector<Value>(1, rows)}, std::move(report));
}

const std::vector<Field>& Result::columns() const { return data_->report.columns; }

std::size_t Result::size() const { return data_->rows.size(); }

Value Result::Get(std::size_t row, std::size_t column) const {
  const absl::StatusOr<RowSpool::Found> found = data_->rows.Find(row);
  if (!found.ok()) throw std::runtime_error(std::string(found.status().message()));
  return found->batch->columns.at(column).Get(row - found->first_row);
}

absl::TimeZone Result::time_zone() const { return data_->zone; }

absl::StatusOr<std::vector<Audio>> Result::Listen(std::span<const AudioRef> stretches,
                                                  const RunOptions& options) const {
  constexpr std::int64_t kMostSamples = kMaxDecodedBytes / sizeof(float);
  constexpr std::int64_t kLatestStart = std::int64_t{1} << 50;
  std::int64_t samples = 0;
  for (const auto [video_id, start, length] : stretches) {
    const Video* video = data_->catalog ? data_->catalog->FindVideo(video_id) : nullptr;
    if (!video || !video->segment.has_sound || length < 0 || start < -kLatestStart ||
        start > kLatestStart)
      return QueryError("a stretch of sound to decode is not from this result");
    if (length > kMostSamples - samples) {
      return QueryError("these ", stretches.size(), " stretches of sound would take over ",
                        kMaxDecodedBytes >> 30,
                        " GiB of memory; leave the audio column out, or add a LIMIT");
    }
    samples += length;
  }
  if (stretches.empty()) return std::vector<Audio>();

  return Catching(kMediaError, [&]() -> absl::StatusOr<std::vector<Audio>> {
    Monitor monitor(options, {});
    monitor.progress.total = std::ssize(stretches);
    const std::shared_ptr<Store> store = data_->OpenStore();
    Sounds sounds(*data_->catalog, data_->ArchiveWith(store, [&] { return monitor.Poll(); }),
                  nullptr);
    Rows order = RowRange(0, stretches.size());
    std::ranges::sort(order, {}, [&](std::uint32_t i) { return stretches[i]; });
    std::vector<Audio> decoded(stretches.size());
    for (const std::uint32_t i : order) {
      RETURN_IF_ERROR(monitor.Poll());
      ASSIGN_OR_RETURN(decoded[i], sounds.Read(stretches[i]));
      ++monitor.progress.done;
    }
    return decoded;
  });
}

void Result::ToArrow(ArrowArrayStream* stream) const { ExportStream(data_, stream); }

const Stats& Result::stats() const { return data_->report.stats; }

const Guarantee& Result::guarantee() const { return data_->report.guarantee; }

const std::vector<std::string>& Result::warnings() const { return data_->report.warnings; }

}  // namespace viva
