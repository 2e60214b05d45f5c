// A worker is a database with no tables. Its store holds the frame indexes that it has been sent,
// so it reads video as any database does.

#include <algorithm>
#include <map>
#include <mutex>

#include "core/bytes.h"
#include "core/recent.h"
#include "core/status.h"
#include "core/values.h"
#include "exec/parcels.h"
#include "exec/shift.h"
#include "functions/calls.h"
#include "functions/model_acceptance.h"
#include "functions/models.h"
#include "functions/signals.h"
#include "media/recording.h"
#include "model/gpus.h"
#include "store/entry.h"
#include "store/format.h"
#include "store/segment_store.h"
#include "viva/cluster.h"

namespace viva {
namespace {

constexpr std::size_t kStatementsAtOnce = 4;

}  // namespace

class Worker::Parts {
 public:
  Parts(const DatabaseOptions& options, const Gpus& gpus, std::unique_ptr<Sqlite> file)
      : gpus_(gpus),
        threads_(std::max(1, options.threads)),
        library_(options.fetch_model, gpus),
        manager_(std::make_shared<FileManager>(options.remote)),
        file_(std::move(file)),
        segments_(*file_) {}

  const Gpus& gpus() const { return gpus_; }

  absl::Status Run(Order order, const std::shared_ptr<Function>& users, Delivery& delivery) {
    if (order.kind == Order::Kind::kRecord) {
      delivery.news = Record(order);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const auto held, shifts_.Get(order.statement, [&] { return NewShift(); }));
    Shift& shift = **held;
    Catalog catalog{.tables = {Table()}};
    for (Order::Source& source : order.sources) {
      source.video.source = manager_->Admit(source.video.source);
      if (order.kind == Order::Kind::kCall || order.kind == Order::Kind::kFetch) {
        ASSIGN_OR_RETURN(const bool has_index, FindIndex(source));
        delivery.lacks_index |= !has_index;
      }
      catalog.tables[0].videos.Edit().push_back(source.video);
    }
    if (delivery.lacks_index) return absl::OkStatus();
    absl::Status status = Do(order, catalog, users, shift, delivery);
    delivery.bytes_fetched += shift.archive().files->network().TakeBytesFetched();
    return status;
  }

 private:
  absl::StatusOr<std::unique_ptr<Shift>> NewShift() {
    return std::make_unique<Shift>(Archive{std::make_shared<Files>(manager_), &segments_}, threads_,
                                   frames_);
  }

  // It does not wait for news, since that would hold up the stream's own tasks.
  Recorder::News Record(const Order& order) {
    const std::scoped_lock lock(mutex_);
    const auto recorder = recorders_.try_emplace(order.statement, order.recorder).first;
    Recorder::News news = recorder->second.Take(order.request, 0);
    if (news.end) recorders_.erase(recorder);
    return news;
  }

  // Gives the segment its id here.
  absl::StatusOr<bool> FindIndex(Order::Source& source) {
    Segment& segment = source.video.segment;
    if (source.video.recording) {
      segment.id = ByteReader(segment.fingerprint).Get<std::int64_t>();
      return true;
    }
    ASSIGN_OR_RETURN(const std::optional<Segment> known, segments_.Find(segment.fingerprint));
    if (known) segment.id = known->id;
    if (!known && source.index) RETURN_IF_ERROR(segments_.Put(segment, *source.index));
    return known || source.index;
  }

  absl::Status Do(const Order& order, const Catalog& catalog,
                  const std::shared_ptr<Function>& users, Shift& shift, Delivery& delivery) {
    if (order.kind == Order::Kind::kCall) {
      ASSIGN_OR_RETURN(const std::shared_ptr<Function> function, FunctionFor(order, users));
      return shift.Call(*function, order, catalog, gpus_, delivery);
    }
    if (order.sources.empty()) return FunctionError("a task names no video");
    const Video& video = catalog.tables[0].videos[0];
    if (order.kind == Order::Kind::kErase)
      return EraseFromFile(video.source, video.recording.value().sent.value(),
                           order.recorder.owner);
    if (order.kind == Order::Kind::kFetch) {
      Rows frames;
      for (const std::int64_t handle : order.rows.frames)
        frames.push_back(FromHandle(handle).frame_number);
      ASSIGN_OR_RETURN(const MappedVideo mapped, MapVideo(video, shift.archive()));
      return Unreadable(video, mapped.source->Fetch(mapped.RangesFor(frames, true)));
    }
    ASSIGN_OR_RETURN(delivery, Examine(order.kind, video.source, *shift.archive().files));
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<Function>> FunctionFor(const Order& order,
                                                        const std::shared_ptr<Function>& users) {
    std::shared_ptr<Function> function = users ? users : FindSignal(order.function);
    if (order.function == kModelFunction) {
      ByteReader recipe(order.recipe);
      const Entry entry{0, "model", 0, std::string(recipe.Text()), std::string(recipe.Text())};
      ASSIGN_OR_RETURN(const Catalog one, AssembleCatalog({entry}));
      AcceptForThisProcess(one.models.at(0));
      ASSIGN_OR_RETURN(function, StepFor(one.models.at(0), library_));
    }
    if (function && function->signature().version == order.version) return function;
    return FunctionError("a worker lacks version ", order.version, " of ", order.function);
  }

  const Gpus gpus_;
  const std::size_t threads_;
  ModelLibrary library_;
  const std::shared_ptr<FileManager> manager_;
  const std::unique_ptr<Sqlite> file_;
  SegmentStore segments_;
  KeptFrames frames_{threads_};
  Recent<std::uint64_t, std::unique_ptr<Shift>> shifts_{kStatementsAtOnce};
  std::mutex mutex_;
  std::map<std::uint64_t, Recorder> recorders_;  // By statement.
};

absl::StatusOr<Worker> Worker::Open(const DatabaseOptions& options) {
  ASSIGN_OR_RETURN(const Gpus gpus, ChooseGpus(options));
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> file, OpenDatabaseFile({}, false));
  return Worker(std::make_shared<Parts>(options, gpus, std::move(file)));
}

absl::StatusOr<Worker::UsersFunction> Worker::Prepare(std::string name,
                                                      FunctionDefinition definition) const {
  UsersFunction prepared;
  ASSIGN_OR_RETURN(prepared.function_,
                   MakeUserFunction(std::move(name), std::move(definition), parts_->gpus()));
  return prepared;
}

std::string Worker::Run(std::string_view task, const UsersFunction& function) const {
  Delivery delivery;
  delivery.status = Catching(kFunctionError, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Order order, UnpackOrder(task));
    return parts_->Run(std::move(order), function.function_, delivery);
  });
  return Pack(delivery);
}

}  // namespace viva
