// A worker is a database with no tables. Its store holds the frame indexes that it has been sent,
// so it reads video as any database does.

#include <algorithm>
#include <map>

#include "cluster/messages.h"
#include "cluster/worker_session.h"
#include "core/bytes.h"
#include "core/lru_cache.h"
#include "core/mutex.h"
#include "core/status.h"
#include "core/values.h"
#include "functions/calls.h"
#include "functions/models/model_acceptance.h"
#include "functions/models/models.h"
#include "functions/video/color.h"
#include "functions/video/signals.h"
#include "functions/video/tracker_input.h"
#include "media/live/recording.h"
#include "model/gpus.h"
#include "store/entry.h"
#include "store/format.h"
#include "store/segment_store.h"
#include "video/thumbnails.h"
#include "viva/cluster.h"

namespace viva {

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

  absl::Status Run(WorkerRequest request, const std::shared_ptr<Function>& users,
                   WorkerResponse& response) {
    if (request.kind == WorkerRequest::Kind::kRecord) {
      response.news = Record(request);
      return absl::OkStatus();
    }
    const auto open = [&]() -> absl::StatusOr<std::unique_ptr<WorkerSession>> {
      return std::make_unique<WorkerSession>(
          VideoSource{std::make_shared<Files>(manager_), &segments_}, threads_, frames_);
    };
    ASSIGN_OR_RETURN(const auto held, sessions_.Get(request.statement, open));
    WorkerSession& session = **held;
    Catalog catalog{.tables = {Table()}};
    for (WorkerRequest::Source& source : request.sources) {
      source.video.source = manager_->Admit(source.video.source);
      if (request.kind == WorkerRequest::Kind::kCall ||
          request.kind == WorkerRequest::Kind::kFetch) {
        ASSIGN_OR_RETURN(const bool has_index, FindIndex(source));
        response.lacks_index |= !has_index;
      }
      catalog.tables[0].videos.Edit().push_back(source.video);
    }
    if (response.lacks_index) return absl::OkStatus();
    absl::Status status = Serve(request, catalog, users, session, response);
    response.bytes_fetched += session.video_source().files->network().TakeBytesFetched();
    return status;
  }

 private:
  // Never waits for news, since that would hold up the stream's own tasks.
  Recorder::News Record(const WorkerRequest& request) {
    const MutexLock lock(mutex_);
    const auto recorder = recorders_.try_emplace(request.statement, request.recorder).first;
    Recorder::News news = recorder->second.Take(request.request, 0);
    if (news.end) recorders_.erase(recorder);
    return news;
  }

  // Sets the segment's id in this worker's store. Returns whether the worker has its index.
  absl::StatusOr<bool> FindIndex(WorkerRequest::Source& source) {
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

  absl::Status Serve(const WorkerRequest& request, const Catalog& catalog,
                     const std::shared_ptr<Function>& users, WorkerSession& session,
                     WorkerResponse& response) {
    if (request.kind == WorkerRequest::Kind::kCall) {
      ASSIGN_OR_RETURN(const std::shared_ptr<Function> function, FunctionFor(request, users));
      return session.Call(function, request, std::make_shared<const Catalog>(catalog), gpus_,
                          response);
    }
    if (request.sources.empty()) return FunctionError("a task names no video");
    const Video& video = catalog.tables[0].videos[0];
    if (request.kind == WorkerRequest::Kind::kErase)
      return EraseFromFile(video.source, video.recording.value().sent.value(),
                           request.recorder.owner);
    if (request.kind == WorkerRequest::Kind::kFetch) {
      Rows frames;
      for (const std::int64_t handle : request.rows.frames)
        frames.push_back(FromHandle(handle).frame_number);
      ASSIGN_OR_RETURN(const MappedVideo mapped, MapVideo(video, session.video_source()));
      return Unreadable(video, mapped.source->Fetch(mapped.RangesFor(frames, true)));
    }
    ASSIGN_OR_RETURN(response, Examine(request.kind, video.source, *session.video_source().files));
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<Function>> FunctionFor(const WorkerRequest& request,
                                                        const std::shared_ptr<Function>& users) {
    std::shared_ptr<Function> function = users ? users : FindSignal(request.function);
    for (const auto& builtin : {AppearanceFunction(), ColorFunction(), ThumbnailFunction()}) {
      if (request.function == builtin->signature().name) function = builtin;
    }
    if (request.function == kModelFunction) {
      ByteReader recipe(request.recipe);
      const Entry entry{0, "model", 0, std::string(recipe.Text()), std::string(recipe.Text())};
      ASSIGN_OR_RETURN(const Catalog one, AssembleCatalog({entry}));
      AcceptForThisProcess(one.models.at(0));
      ASSIGN_OR_RETURN(function, ModelFunctionFor(one.models.at(0), library_, recipe.Text()));
    }
    if (function && function->signature().version == request.version) return function;
    return FunctionError("a worker lacks version ", request.version, " of ", request.function);
  }

  const Gpus gpus_;
  const std::size_t threads_;
  ModelLibrary library_;
  const std::shared_ptr<FileManager> manager_;
  const std::unique_ptr<Sqlite> file_;
  SegmentStore segments_;
  FrameCache frames_{threads_};
  static constexpr std::size_t kStatementsAtOnce = 4;
  LruCache<std::uint64_t, std::unique_ptr<WorkerSession>> sessions_{kStatementsAtOnce};
  Mutex mutex_;
  std::map<std::uint64_t, Recorder> recorders_ ABSL_GUARDED_BY(mutex_);  // By statement.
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
  WorkerResponse response;
  response.status = Catching(kFunctionError, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(WorkerRequest request, UnpackRequest(task));
    return parts_->Run(std::move(request), function.function_, response);
  });
  return Pack(response);
}

}  // namespace viva
