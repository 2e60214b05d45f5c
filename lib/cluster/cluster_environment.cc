#include "cluster/cluster_environment.h"

#include <algorithm>

#include "cluster/worker_session.h"
#include "core/images.h"

namespace viva {
namespace {

// What the remote calls of one node share.
struct RemoteCalls {
  const std::shared_ptr<ClusterClient> client;
  // Several calls read the same frames, so workers keep what they decode.
  bool reuses_frames = false;
  std::atomic<double> worker_seconds = 0;
};

class RemoteExecutor final : public CallExecutor {
 public:
  RemoteExecutor(const BoundExpr& call, CallContext& context, std::shared_ptr<RemoteCalls> remote)
      : CallExecutor(call.name, call.function, context), remote_(std::move(remote)) {}

  bool needs_frames() const override { return false; }

  void Run(const CallRows& rows, const Frames&, Sink sink) override {
    const Rows sent = Admit(RowRange(0, rows.size), sink);
    if (sent.empty()) return;
    const absl::StatusOr<WorkerResponse> response =
        context_.cancelled ? Stopped()
                           : remote_->client->Call(*function_, rows.Take(sent), *context_.catalog,
                                                   remote_->reuses_frames);
    if (!response.ok()) return sink(sent, response.status(), false);
    Record(*response, rows);
    std::vector<std::uint8_t> succeeded(sent.size(), true);
    for (const auto& [row, fault] : response->faults) {
      succeeded.at(row) = false;
      sink({row}, fault, fault.code() == kFunctionError);
    }
    sink(RowsWhere(succeeded), response->values.Take(RowsWhere(succeeded)), false);
  }

 private:
  void Record(const WorkerResponse& response, const CallRows& rows) const {
    remote_->worker_seconds +=
        response.call_seconds + response.decoding_seconds + response.encoding_seconds;
    for (const FrameRef& frame : response.damage)
      RecordDamage(*context_.catalog->FindVideo(frame.video_id), frame.frame_number,
                   context_.video_source, *context_.metrics);
    const Video* video = rows.frames.empty()
                             ? nullptr
                             : context_.catalog->FindVideo(FromHandle(rows.frames[0]).video_id);
    context_.frames->RecordDecoding(video, "", {response.frames_decoded},
                                    response.decoding_seconds);
    if (response.load_seconds > 0) RecordLoad(response.load_seconds);
    if (response.pictures_encoded > 0)
      RecordEncoding(response.pictures_encoded, response.encoding_seconds);
    if (response.calls == 0) return;
    function_->MeasureEncoding(response.calls, response.encoding_seconds);
    function_->Measure(response.calls, response.call_seconds);
    RecordCalls(response.calls, response.call_seconds, response.values);
  }

  const std::shared_ptr<RemoteCalls> remote_;
};

// Each morsel is a round trip, for which one thread of the worker pool waits.
class RemoteMorselPolicy final : public MorselPolicy {
 public:
  RemoteMorselPolicy(const ExprList& calls, std::shared_ptr<RemoteCalls> remote, bool holds_frames)
      : MorselPolicy(CallTraits(calls), remote->client->workers().pool()),
        exprs_(calls),
        remote_(std::move(remote)),
        holds_frames_(holds_frames) {}

  // Morsels get shorter towards the end, so that all workers finish together.
  std::size_t RowsFor(const Video* video, const Load& load) const override {
    // A morsel must dwarf its round trip, yet be cheap to repeat if its worker is lost.
    constexpr double kLeastSeconds = 0.1;
    constexpr double kMostSeconds = 2;
    constexpr double kMostRows = 2048;
    double per_row =
        remote_->worker_seconds / static_cast<double>(std::max(load.rows_computed, std::size_t{1}));
    if (load.rows_computed == 0) {
      for (const ExprPtr& call : exprs_) per_row += call->function->cost();
    }
    const double seconds = std::clamp(
        static_cast<double>(load.unclaimed_rows) * per_row / static_cast<double>(load.threads),
        kLeastSeconds, kMostSeconds);
    auto rows = static_cast<std::size_t>(per_row > 0 ? std::min(kMostRows, seconds / per_row) : 1);
    if (load.may_stop_early) rows = std::min(rows, load.rows_computed / 4 / load.threads);
    if (video && video->segment.has_picture() && holds_frames_)
      rows = std::min(rows, FrameCache::kPixelsPerTask / PixelsOf(video));
    return std::max<std::size_t>(1, rows / calls_.batch_size) * calls_.batch_size;
  }
  bool keeps_gops_whole() const override { return true; }
  bool IsBacklog(std::size_t, std::size_t unclaimed_rows) const override {
    return unclaimed_rows > 0;
  }

 private:
  const ExprList exprs_;
  const std::shared_ptr<RemoteCalls> remote_;
  // All of a morsel's decoded frames are in memory at once, on the driver or on a worker.
  const bool holds_frames_;
};

}  // namespace

Environment::Dispatch ClusterEnvironment::DispatchFor(const ExprList& calls, CallContext& context) {
  Dispatch dispatch = Environment::DispatchFor(calls, context);
  const auto remote = std::make_shared<RemoteCalls>(client_);
  std::size_t sent = 0;
  std::size_t sent_with_pixels = 0;
  bool decodes_here = false;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const BoundExpr& call = *calls[i];
    if (!call.function->recipe() || std::ranges::any_of(call.args, IsClip, &BoundExpr::type)) {
      decodes_here |= call.reads_pixels();
      continue;
    }
    dispatch.executors[i] = std::make_unique<RemoteExecutor>(call, context, remote);
    ++sent;
    sent_with_pixels += call.reads_pixels();
  }
  remote->reuses_frames = sent_with_pixels > 1;
  if (sent > 0)
    dispatch.morsels =
        std::make_unique<RemoteMorselPolicy>(calls, remote, remote->reuses_frames || decodes_here);
  return dispatch;
}

}  // namespace viva
