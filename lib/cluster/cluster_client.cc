#include "cluster/cluster_client.h"

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "core/status.h"
#include "core/values.h"
#include "files/url.h"

namespace viva {
namespace {

// For each core one task runs, while the others hide the round trip.
constexpr std::size_t kTasksPerCore = 3;
constexpr std::size_t kMostTasks = 4096;
// Sending the index of a video this short each time costs less than being asked for it.
constexpr std::int64_t kFewFrames = 2000;

std::uint64_t RandomNumber() {
  std::random_device random;
  return std::uniform_int_distribution<std::uint64_t>()(random);
}

std::vector<const Video*> VideosOf(const CallRows& rows, const Catalog& catalog) {
  std::set<std::int64_t> ids;
  for (const std::int64_t frame : rows.frames) ids.insert(FromHandle(frame).video_id);
  for (const Column& argument : rows.arguments) {
    for (std::size_t row = 0; argument.type() == Type::Audio() && row < rows.size; ++row)
      ids.insert(argument.AudioAt(row).video_id);
  }
  std::vector<const Video*> videos;
  for (const std::int64_t id : ids) videos.push_back(catalog.FindVideo(id));
  return videos;
}

// The fragments that a worker needs for these rows. Sound, or an earlier row, may lie in any.
absl::StatusOr<Fragments> FragmentsFor(const Video& video, const CallRows& rows, bool looks_back,
                                       const VideoSource& video_source) {
  ASSIGN_OR_RETURN(Fragments fragments, video_source.segments->fragments().Of(video));
  if (looks_back || rows.frames.empty() ||
      std::ranges::count(rows.arguments, Type::Audio(), &Column::type) > 0)
    return fragments;
  const auto [first, last] = std::ranges::minmax(rows.frames);
  std::erase_if(fragments, [&](const Fragment& fragment) {
    return ToHandle({video.id, fragment.end_frame}) <= first ||
           ToHandle({video.id, fragment.first_frame}) > last;
  });
  return fragments;
}

}  // namespace

void WorkerPool::Recount() {
  cores_ = std::max(1, cluster_->Cores());
  pool_.GrowTo(std::min(kMostTasks, kTasksPerCore * cores_));
}

ClusterClient::ClusterClient(WorkerPool& workers, VideoSource video_source)
    : workers_(workers), video_source_(std::move(video_source)), statement_(RandomNumber()) {}

absl::StatusOr<WorkerResponse> ClusterClient::Call(const Function& function, CallRows rows,
                                                   const Catalog& catalog, bool keeps_frames) {
  const Signature& signature = function.signature();
  const Recipe recipe = function.recipe().value_or(Recipe());
  const std::vector<const Video*> videos = VideosOf(rows, catalog);
  Cluster::Task task{.function = signature.name,
                     .version = signature.version,
                     .rows = rows.size,
                     .is_model = recipe.kind == Recipe::Kind::kModel,
                     .is_users = recipe.kind == Recipe::Kind::kUsers};
  if (keeps_frames && !rows.frames.empty()) {
    const MutexLock lock(mutex_);
    const auto covers = [&](const FrameAffinity& affinity) {
      return affinity.first <= rows.frames[0] && rows.frames[0] <= affinity.last;
    };
    if (const auto found = std::ranges::find_if(affinities_, covers); found != affinities_.end())
      task.worker = found->worker;
  }
  const std::size_t size = rows.size;
  ASSIGN_OR_RETURN(WorkerResponse response, Send({.rows = std::move(rows),
                                                  .function = signature.name,
                                                  .version = signature.version,
                                                  .recipe = recipe.details,
                                                  .keeps_frames = keeps_frames},
                                                 videos, std::move(task), signature.looks_back));
  if (response.values.size() != size || response.values.type() != signature.returns)
    return FunctionError("a worker's ", signature.name, " is not the one that this process has");
  return response;
}

absl::Status ClusterClient::Fetch(const Video& video, const Rows& frames) {
  WorkerRequest request{.kind = WorkerRequest::Kind::kFetch};
  for (const std::uint32_t frame : frames)
    request.rows.frames.push_back(ToHandle({video.id, frame}));
  return Send(std::move(request), {&video}, {}).status();
}

absl::StatusOr<WorkerResponse> ClusterClient::Examine(WorkerRequest::Kind kind,
                                                      const std::string& source) {
  const Video video{.source = video_source_.files->manager().WithCredentials(source)};
  Cluster::Task task{.video = IsUrl(source) ? source : ""};
  WorkerRequest request{.kind = kind, .sources = {{video}}};
  return SendOnce(request, task);
}

absl::StatusOr<Recorder::News> ClusterClient::Record(const Recorder::Options& options,
                                                     Recorder::Request request,
                                                     std::string& worker) {
  Cluster::Task task{.worker = worker, .is_pinned = !worker.empty()};
  WorkerRequest sent{.kind = WorkerRequest::Kind::kRecord, .recorder = options, .request = request};
  ASSIGN_OR_RETURN(WorkerResponse response, SendOnce(sent, task));
  worker = task.worker;
  return std::move(response.news);
}

absl::Status ClusterClient::Erase(const std::string& host, const std::string& file,
                                  Fragments fragments, const Owner& owner) {
  const Video video{.source = file, .recording = Recording{.sent = std::move(fragments)}};
  Cluster::Task task{.worker = host, .is_pinned = true};
  WorkerRequest request{.kind = WorkerRequest::Kind::kErase, .sources = {{video}}};
  request.recorder.owner = owner;
  return SendOnce(request, task).status();
}

absl::StatusOr<WorkerResponse> ClusterClient::Send(WorkerRequest request,
                                                   const std::vector<const Video*>& videos,
                                                   Cluster::Task task, bool looks_back) {
  for (const Video* video : videos) {
    request.sources.push_back(
        {{video->id, video_source_.files->manager().WithCredentials(video->Address()), video->stamp,
          video->segment}});
    if (task.video.empty() && IsUrl(video->source)) task.video = video->Address();
    if (!video->recording) continue;
    ASSIGN_OR_RETURN(request.sources.back().video.recording.emplace().sent,
                     FragmentsFor(*video, request.rows, looks_back, video_source_));
    if (!video->recording->host.empty())
      std::tie(task.worker, task.is_pinned) = std::pair(video->recording->host, true);
  }
  const auto send = [&](bool with_all_indexes) -> absl::StatusOr<WorkerResponse> {
    for (std::size_t i = 0; i < videos.size(); ++i) {
      if (videos[i]->recording || (!with_all_indexes && videos[i]->segment.frames > kFewFrames))
        continue;
      ASSIGN_OR_RETURN(request.sources[i].index, LoadForReading(*videos[i], video_source_));
    }
    return SendOnce(request, task);
  };
  ASSIGN_OR_RETURN(WorkerResponse response, send(false));
  if (response.lacks_index) {
    ASSIGN_OR_RETURN(response, send(true));
  }
  if (request.keeps_frames && !request.rows.frames.empty()) {
    const auto [first, last] = std::ranges::minmax(request.rows.frames);
    const MutexLock lock(mutex_);
    affinities_.push_front({first, last, task.worker});
    affinities_.resize(std::min(affinities_.size(), 2 * workers_.pool().size()));
  }
  return response;
}

// Sets `task.worker` to the worker that ran the request.
absl::StatusOr<WorkerResponse> ClusterClient::SendOnce(WorkerRequest& request,
                                                       Cluster::Task& task) {
  Network& network = video_source_.files->network();
  request.statement = statement_;
  task.bytes = Pack(request);
  const absl::StatusOr<Cluster::Reply> reply =
      Catching(kFunctionError, [&] { return workers_.cluster().Run(task, network.stop_token()); });
  if (!reply.ok()) {
    return network.stop_token().stop_requested() ? Stopped()
                                                 : FunctionError(reply.status().message());
  }
  task.worker = reply->worker;
  ASSIGN_OR_RETURN(WorkerResponse response, UnpackResponse(reply->bytes));
  network.CountBytes(response.bytes_fetched);
  RETURN_IF_ERROR(response.status);
  return response;
}

}  // namespace viva
