#include "plan/capture_columns.h"

#include <optional>
#include <string>

namespace viva {
namespace {

std::vector<Field> AllColumns() {
  return {{"timestamp_source", Type::Text()},
          {"latitude", Type::Double()},
          {"longitude", Type::Double()},
          {"device", Type::Text()}};
}

Value TimestampSource(const Video& video) {
  if (!video.Start()) return {};
  if (video.metadata.contains(kRecordedAt)) return std::string(kRecordedAt);
  if (video.recording) return "stream";
  // An entry of format 1 names no source, and had only this one.
  return video.start_source.empty() ? std::string("creation_time") : video.start_source;
}

}  // namespace

std::vector<Field> CaptureColumns(const Table& table) {
  std::vector<Field> columns = AllColumns();
  std::erase_if(columns, [&](const Field& column) {
    return FindNamed(table.metadata, column.name) != nullptr;
  });
  return columns;
}

void AppendCaptureColumns(const Table& table, Batch& batch) {
  const auto or_null = [](std::optional<double> angle) { return angle ? Value(*angle) : Value(); };
  std::vector<std::vector<Value>> rows;
  for (const Video& video : table.videos) {
    const Capture& capture = video.segment.capture;
    rows.push_back({TimestampSource(video), or_null(capture.latitude), or_null(capture.longitude),
                    capture.device.empty() ? Value() : capture.device});
  }
  const std::vector<Field> columns = AllColumns();
  Batch all = Batch::Of(columns, rows);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!FindNamed(table.metadata, columns[i].name))
      batch.columns.push_back(std::move(all.columns[i]));
  }
}

}  // namespace viva
