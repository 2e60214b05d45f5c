#include "engine/result_data.h"

namespace viva {

std::shared_ptr<internal::ResultData> NewResultData(const Session& session,
                                                    std::shared_ptr<const Catalog> catalog,
                                                    const Query& query) {
  auto data = std::make_shared<internal::ResultData>();
  data->zone = session.zone();
  data->catalog = std::move(catalog);
  data->query = query;
  data->Attach(session);
  data->inputs = data->catalog;
  return data;
}

void internal::ResultData::Attach(const Session& session) {
  database = session.store().side_files->home().database();
  engine = session.engine();
  store = session.weak_store();
  files = session.video_source().files->network().manager();
  threads = session.pool().size();
}

void internal::ResultData::Attach(const Session& session, const Result& result) {
  if (result.data_->inputs) return;
  // The statement has just made the result, so nothing else reads it yet.
  ResultData& data = *std::const_pointer_cast<ResultData>(result.data_);
  data.Attach(session);
  // The statement is done, and must not be reported as failed.
  data.inputs = session.catalog().value_or(nullptr);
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

}  // namespace viva
