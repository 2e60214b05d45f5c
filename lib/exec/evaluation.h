#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "exec/courier.h"
#include "exec/evaluator.h"
#include "exec/lookahead.h"
#include "exec/operator.h"
#include "exec/sounds.h"
#include "exec/stored_images.h"
#include "exec/tactics.h"
#include "exec/tally.h"
#include "media/frame_reader.h"
#include "plan/plan.h"
#include "store/store.h"

namespace viva {

// What all the work for one Evaluate step shares. Workers keep it alive, since a call that is under
// way may outlast a stopped query. Thread-safe.
class Evaluation {
 public:
  // One of the step's distinct calls.
  struct Call {
    Call(const TermPtr& term, const step::Evaluate& step);

    CallKey key;
    Wanted wanted;
    bool is_sent = false;  // To the cluster.
    std::once_flag prepare_once;
    absl::Status prepared;
  };

  Evaluation(step::Evaluate evaluate, Feed feed, const QueryContext& context);

  const Terms& calls() const { return call_terms_; }
  Call& CallFor(const Term& term) { return calls_.at(term.id); }

  // For a try of a service; see Allowance::Pay.
  absl::Status Pay(double dollars);
  // The frames of one row of an IMAGE[], in its order, but for those that cannot be decoded.
  absl::StatusOr<std::vector<FramePtr>> ReadClip(const Column& clips, std::size_t row);

  // Tells the query which of the call's results at these places were made from damaged video.
  void ReportStoredDamage(const Term& call, std::span<const FrameRef> places);

  // These count work, and keep what it cost.
  void NoteLoad(const Term& call, double seconds) const;
  void NoteCall(const Term& call, std::size_t rows, double seconds,
                const absl::StatusOr<Column>& results) const;
  void NoteDecoding(const Video& video, std::string_view stored_edits, FrameReader::Work work,
                    double seconds) const;

  // Runs a call on the cluster, and counts its work.
  absl::StatusOr<Delivery> Send(const Term& call, CallRows rows);
  // That the cluster has spent on the step.
  double seconds_sent() const { return seconds_sent_; }

  // The stored image that is quickest to read these frames from, if all of the edits can be made
  // from it, and it is quicker than decoding the video from `keyframe` on.
  std::optional<StoredFrames> ChooseStored(const Video& video, const Rows& frames,
                                           std::span<const std::string_view> edits,
                                           std::int64_t keyframe) const;
  std::unique_ptr<FrameReader> OpenStored(const Video& video, StoredFrames stored);
  absl::StatusOr<std::unique_ptr<FrameReader>> BorrowReader(const Video& video);
  void ReturnReader(const Video& video, std::unique_ptr<FrameReader> reader) {
    readers_->Put(video, std::move(reader));
  }

  // For a call by block, given its argument's hash. The claim is held until the step ends, so that
  // later batches find its value even where nothing is stored.
  std::shared_ptr<Claims::Claim> ClaimFor(const Call& call, std::int64_t block);
  // Whether the step has neither claimed the block nor asked this before.
  bool IsFirstSight(const Call& call, std::int64_t block);

  const step::Evaluate step;
  const std::shared_ptr<const Catalog> catalog;
  Store& store;
  const Archive archive;
  const std::shared_ptr<Tally> tally;
  const std::shared_ptr<const JoinTables> tables;
  const std::shared_ptr<Gate> gate;
  const std::shared_ptr<Allowance> allowance;  // May be null.
  const bool keeps_rows;                       // Those that are unaffordable.
  const bool is_rehearsal;
  const bool knows_damage;  // Of any video, so that ReportStoredDamage may have something to tell.
  Tactics tactics;
  Sounds sounds;
  // About the calls: the largest batch that one takes, and which kinds there are.
  std::size_t batch_size = 1;
  bool calls_with_pixels = false;
  bool calls_without_pixels = false;
  bool calls_look_back = false;
  bool decodes_here = false;         // Some call with pixels stays in this process.
  bool sends_frames_twice = false;   // Several calls with pixels go to the cluster.
  std::shared_ptr<Courier> courier;  // Null unless some call goes there.
  std::size_t most_waiting = 0;      // Calls of services that may be under way at once.
  // The runner's. A step tells it when it starts to wait for a service, and when it stops.
  std::function<void(bool waits)> on_wait;
  // None unless it is sure which frames a task will decode, and that it will do so here.
  std::optional<Lookahead> lookahead;
  std::atomic<bool> cancelled = false;

 private:
  Measurements measurements_;
  std::atomic<double> seconds_sent_ = 0;
  Terms call_terms_;
  std::vector<std::string> stored_edits_;  // Those that the database has, if a call could use them.
  absl::node_hash_map<std::string, Call> calls_;
  std::shared_ptr<ReaderPool> readers_;
  std::mutex mutex_;
  absl::flat_hash_map<std::int64_t, std::vector<std::int64_t>> damage_;  // By video.
  absl::flat_hash_map<std::pair<const Call*, std::int64_t>, std::shared_ptr<Claims::Claim>> blocks_;
};

}  // namespace viva
