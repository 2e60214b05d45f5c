#include "viva/result.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "core/status.h"
#include "database/result_data.h"
#include "exec/monitor.h"
#include "exec/sounds.h"
#include "exec/video_access.h"
#include "vision/edits.h"

namespace viva {
namespace {

constexpr std::int64_t kMaxDecodedBytes = std::int64_t{4} << 30;

}  // namespace

std::shared_ptr<internal::ResultData> NewResultData(const Session& session,
                                                    std::shared_ptr<const Catalog> catalog) {
  auto data = std::make_shared<internal::ResultData>();
  data->zone = session.zone;
  data->catalog = std::move(catalog);
  data->store = session.store;
  return data;
}

absl::StatusOr<Result> MakeResult(std::vector<Field> columns,
                                  const std::vector<std::vector<Value>>& rows, QueryReport report) {
  const auto data = std::make_shared<internal::ResultData>();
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

absl::StatusOr<std::vector<std::optional<Image>>> Result::Decode(std::span<const FrameRef> frames,
                                                                 const RunOptions& options) const {
  std::map<const Video*, std::map<std::uint32_t, Rows>> wanted;  // To places in `frames`.
  std::int64_t bytes = 0;
  for (std::uint32_t i = 0; i < frames.size(); ++i) {
    const Video* video = data_->catalog ? data_->catalog->FindVideo(frames[i].video_id) : nullptr;
    if (!video || frames[i].frame_number < 0 || frames[i].frame_number >= video->segment.frames) {
      return QueryError("a frame to decode is not from this result");
    }
    wanted[video][frames[i].frame_number].push_back(i);
    // How large an edited one is shows only as it is made.
    if (frames[i].edits.empty())
      bytes += std::int64_t{3} * video->segment.width * video->segment.height;
  }
  const auto too_large = [&] {
    return QueryError(
        "these ", frames.size(), " frames would take over ", kMaxDecodedBytes >> 30,
        " GiB of memory, which is the limit; leave the image column out, or add a LIMIT");
  };
  if (bytes > kMaxDecodedBytes) return too_large();

  return Catching(kMediaError, [&]() -> absl::StatusOr<std::vector<std::optional<Image>>> {
    std::vector<std::optional<Image>> images(frames.size());
    std::int64_t made = 0;
    Monitor monitor(options, {});
    monitor.progress.total = std::ssize(frames);
    const std::shared_ptr<Store> store = data_->store.lock();
    for (const auto& [video, places] : wanted) {
      ASSIGN_OR_RETURN(const auto reader,
                       OpenFrameReader(*video, store ? &store->segments : nullptr));
      Rows numbers;
      for (const auto& [number, unused] : places) numbers.push_back(number);
      reader->Plan(numbers);
      for (const auto& [number, copies] : places) {
        RETURN_IF_ERROR(monitor.Poll());
        const absl::StatusOr<FrameReader::Decoded> decoded = reader->Next();
        RETURN_IF_ERROR(Unreadable(*video, decoded.status()));
        monitor.progress.done += std::ssize(copies);
        for (const std::uint32_t place : decoded->frame ? copies : Rows()) {
          ASSIGN_OR_RETURN(const FramePtr edited, ApplyEdits(decoded->frame, frames[place].edits));
          ASSIGN_OR_RETURN(images[place], edited->ToImage());
          made += std::int64_t{3} * edited->width() * edited->height();
          if (made > kMaxDecodedBytes) return too_large();
        }
      }
    }
    return images;
  });
}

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
    const std::shared_ptr<Store> store = data_->store.lock();
    Sounds sounds(*data_->catalog, store ? &store->segments : nullptr, nullptr);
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
