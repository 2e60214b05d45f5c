#include "plan/columns.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

#include "core/column_builder.h"
#include "core/values.h"
#include "plan/capture_columns.h"

namespace viva {
namespace {

std::vector<Field> WithMetadata(std::vector<Field> fields, const Table& table) {
  for (const MetadataColumn& column : table.metadata) fields.push_back({column.name, column.type});
  return fields;
}

void AppendMetadata(const Table& table, Batch& batch) {
  for (const MetadataColumn& column : table.metadata) {
    ColumnBuilder values(column.type);
    for (const Video& video : table.videos) {
      const auto value = video.metadata.find(column.name);
      // The column may have widened since this video was ingested.
      values.Append(value == video.metadata.end()
                        ? Value()
                        : Conform(value->second, column.type).value_or(Value()));
    }
    batch.columns.push_back(std::move(values).Finish());
  }
}

std::vector<Field> FixedVideoColumns() {
  return {{"video", Type::Text()},          {"width", Type::BigInt()},
          {"height", Type::BigInt()},       {"fps", Type::Double()},
          {"frames", Type::BigInt()},       {"duration", Type::Double()},
          {"timestamp", Type::Timestamp()}, {"codec", Type::Text()},
          {"bytes", Type::BigInt()},        {"damage", Type::Text()}};
}

}  // namespace

std::vector<Field> FrameColumns(const Table& table) {
  return WithMetadata({{"video", Type::Text()},
                       {"frame_number", Type::BigInt()},
                       {"time", Type::Double()},
                       {"duration", Type::Double()},
                       {"timestamp", Type::Timestamp()},
                       {"frame", Type::Image()},
                       {"transcript", Type::Text()}},
                      table);
}

Batch PerVideoValues(const Table& table) {
  ColumnBuilder sources(Type::Text());
  for (const Video& video : table.videos) sources.Append(video.source);
  Batch batch{table.videos.size(), std::vector<Column>(kMetadataSlot)};
  batch.columns[kVideoSlot] = std::move(sources).Finish();
  AppendMetadata(table, batch);
  return batch;
}

ExprPtr RowWindow(std::size_t first_slot) {
  const std::vector<Field> columns = FrameColumns({});
  ExprList parts;
  for (const auto slot : {kVideoSlot, kTimeSlot, kDurationSlot})
    parts.push_back(InputExpr(first_slot + slot, columns[slot]));
  return ScalarExpr(
      "row_window", Type::Window(), parts, [](std::span<const Column> args, std::size_t, Faults&) {
        std::vector<double> ends = args[1].data().doubles;
        std::ranges::transform(ends, args[2].data().doubles, ends.begin(), std::plus());
        return Column::Struct(Type::Window(), {args[0], args[1], Column::Of(std::move(ends))});
      });
}

// The columns of capture come last, so that the metadata keeps the places that it had without them.
std::vector<Field> VideoColumns(const Table& table) {
  std::vector<Field> fields = WithMetadata(FixedVideoColumns(), table);
  std::ranges::move(CaptureColumns(table), std::back_inserter(fields));
  return fields;
}

Batch VideoRows(const Table& table) {
  std::vector<std::vector<Value>> rows;
  for (const Video& video : table.videos) {
    const Segment& segment = video.segment;
    const std::optional<absl::Time> start = video.Start();
    const absl::Duration delay = absl::Microseconds(std::llround(video.ElapsedAt(0) * 1e6));
    const auto of_picture = [&](const Value& value) {
      return segment.has_picture() ? value : Value();
    };
    rows.push_back({video.source, of_picture(segment.width), of_picture(segment.height),
                    of_picture(static_cast<double>(segment.frames) / segment.duration),
                    of_picture(segment.frames), segment.duration, start ? *start + delay : Value(),
                    segment.codec, video.stamp.size,
                    segment.damage.empty() ? Value() : segment.damage});
  }
  Batch batch = Batch::Of(FixedVideoColumns(), rows);
  AppendMetadata(table, batch);
  AppendCaptureColumns(table, batch);
  return batch;
}

bool IsBuiltinFrameColumn(std::string_view name) {
  std::vector<Field> fields = FrameColumns({});
  fields.push_back({std::string(kTimeWindow)});
  return FindNamed(fields, name) != nullptr;
}

bool IsBuiltinVideoColumn(std::string_view name) {
  const std::vector<Field> fields = FixedVideoColumns();
  return FindNamed(fields, name) != nullptr;
}

}  // namespace viva
