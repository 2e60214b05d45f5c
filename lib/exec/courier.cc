#include "exec/courier.h"

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "core/status.h"
#include "core/values.h"
#include "files/url.h"

namespace viva {
namespace {

// One runs, and the others cover the way there and back.
constexpr std::size_t kTasksACore = 3;
constexpr std::size_t kMostTasks = 4096;
// The index of a video this short costs less to send each time than to be asked for.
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

// Those that decoding the frames takes. Sound, or an earlier row, may lie anywhere.
absl::StatusOr<Fragments> FragmentsFor(const Video& video, const CallRows& rows, bool looks_back,
                                       const Archive& archive) {
  ASSIGN_OR_RETURN(Fragments fragments, archive.segments->fragments().Of(video));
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

void Workforce::Recount() {
  cores_ = std::max(1, cluster_->Cores());
  pool_.GrowTo(std::min(kMostTasks, kTasksACore * cores_));
}

Courier::Courier(Workforce& workforce, Archive archive)
    : workforce_(workforce), archive_(std::move(archive)), statement_(RandomNumber()) {}

absl::StatusOr<Delivery> Courier::Call(const Function& function, CallRows rows,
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
    const std::scoped_lock lock(mutex_);
    const auto holds = [&](const Holding& holding) {
      return holding.first <= rows.frames[0] && rows.frames[0] <= holding.last;
    };
    if (const auto found = std::ranges::find_if(holdings_, holds); found != holdings_.end())
      task.worker = found->worker;
  }
  const std::size_t size = rows.size;
  ASSIGN_OR_RETURN(Delivery delivery, Send({.rows = std::move(rows),
                                            .function = signature.name,
                                            .version = signature.version,
                                            .recipe = recipe.details,
                                            .keeps_frames = keeps_frames},
                                           videos, std::move(task), signature.looks_back));
  if (delivery.values.size() != size || delivery.values.type() != signature.returns)
    return FunctionError("a worker's ", signature.name, " is not the one that this process has");
  return delivery;
}

absl::Status Courier::Fetch(const Video& video, const Rows& frames) {
  Order order{.kind = Order::Kind::kFetch};
  for (const std::uint32_t frame : frames) order.rows.frames.push_back(ToHandle({video.id, frame}));
  return Send(std::move(order), {&video}, {}).status();
}

absl::StatusOr<Delivery> Courier::Examine(Order::Kind kind, const std::string& source) {
  const Video video{.source = archive_.files->manager().WithCredentials(source)};
  Cluster::Task task{.video = IsUrl(source) ? source : ""};
  return SendOnce({.kind = kind, .statement = statement_, .sources = {{video}}}, task);
}

absl::StatusOr<Recorder::News> Courier::Record(const Recorder::Options& options,
                                               Recorder::Request request, std::string& worker) {
  Cluster::Task task{.worker = worker, .is_pinned = !worker.empty()};
  ASSIGN_OR_RETURN(Delivery delivery, SendOnce({.kind = Order::Kind::kRecord,
                                                .statement = statement_,
                                                .recorder = options,
                                                .request = request},
                                               task));
  worker = task.worker;
  return std::move(delivery.news);
}

absl::Status Courier::Erase(const std::string& host, const std::string& file, Fragments fragments,
                            const Owner& owner) {
  const Video video{.source = file, .recording = Recording{.sent = std::move(fragments)}};
  Cluster::Task task{.worker = host, .is_pinned = true};
  return SendOnce({.kind = Order::Kind::kErase,
                   .statement = statement_,
                   .sources = {{video}},
                   .recorder = {.owner = owner}},
                  task)
      .status();
}

absl::StatusOr<Delivery> Courier::Send(Order order, const std::vector<const Video*>& videos,
                                       Cluster::Task task, bool looks_back) {
  order.statement = statement_;
  for (const Video* video : videos) {
    order.sources.push_back(
        {{video->id, archive_.files->manager().WithCredentials(video->Address()), video->stamp,
          video->segment}});
    if (task.video.empty() && IsUrl(video->source)) task.video = video->Address();
    if (!video->recording) continue;
    ASSIGN_OR_RETURN(order.sources.back().video.recording.emplace().sent,
                     FragmentsFor(*video, order.rows, looks_back, archive_));
    if (!video->recording->host.empty())
      std::tie(task.worker, task.is_pinned) = std::pair(video->recording->host, true);
  }
  const auto send = [&](bool with_all_indexes) -> absl::StatusOr<Delivery> {
    for (std::size_t i = 0; i < videos.size(); ++i) {
      if (videos[i]->recording || (!with_all_indexes && videos[i]->segment.frames > kFewFrames))
        continue;
      ASSIGN_OR_RETURN(order.sources[i].index, LoadForReading(*videos[i], archive_));
    }
    return SendOnce(order, task);
  };
  ASSIGN_OR_RETURN(Delivery delivery, send(false));
  if (delivery.lacks_index) {
    ASSIGN_OR_RETURN(delivery, send(true));
  }
  if (order.keeps_frames && !order.rows.frames.empty()) {
    const auto [first, last] = std::ranges::minmax(order.rows.frames);
    const std::scoped_lock lock(mutex_);
    holdings_.push_front({first, last, task.worker});
    holdings_.resize(std::min(holdings_.size(), 2 * workforce_.pool().size()));
  }
  return delivery;
}

// The task then names the worker that had it.
absl::StatusOr<Delivery> Courier::SendOnce(const Order& order, Cluster::Task& task) {
  Network& network = archive_.files->network();
  task.bytes = Pack(order);
  const absl::StatusOr<Cluster::Reply> reply = Catching(
      kFunctionError, [&] { return workforce_.cluster().Run(task, network.stop_token()); });
  if (!reply.ok()) {
    return network.stop_token().stop_requested() ? Stopped()
                                                 : FunctionError(reply.status().message());
  }
  task.worker = reply->worker;
  ASSIGN_OR_RETURN(Delivery delivery, UnpackDelivery(reply->bytes));
  network.CountBytes(delivery.bytes_fetched);
  RETURN_IF_ERROR(delivery.status);
  return delivery;
}

}  // namespace viva
