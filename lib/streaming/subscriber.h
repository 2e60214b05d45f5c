#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "engine/engine.h"
#include "streaming/subscription_manager.h"
#include "viva/stream.h"

namespace viva {

// Implements a Subscription: turns micro-batches of new rows into updates, and keeps its position.
class Subscriber {
 public:
  static absl::StatusOr<Subscription> Start(Session& session, const Query& query,
                                            const SubscribeOptions& options);

  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  ~Subscriber();

  absl::StatusOr<std::optional<Update>> Next(std::optional<double> timeout_seconds,
                                             const RunOptions& options);
  absl::Status Acknowledge();
  absl::Status Close(bool is_dealt_with);
  bool is_over() const { return is_over_ || closing_.stop_requested(); }
  Stats stats() const;
  absl::StatusOr<double> Lag() const;

 private:
  // How far the updates have got.
  struct Position {
    std::string Pack() const;
    static std::optional<Position> Unpack(std::string_view bytes);

    Cursor cursor;
    absl::Time answered_until = absl::InfinitePast();  // The end of the last sliding window.
  };
  using Data = std::shared_ptr<internal::ResultData>;

  Subscriber(std::shared_ptr<Engine> engine, StandingQuery query, const SubscribeOptions& options);

  absl::Status Resume(Session& session, const Query& query);
  absl::Status Save(Session& session);
  absl::StatusOr<std::optional<Update>> Wait(Session& session,
                                             std::optional<double> timeout_seconds,
                                             const RunOptions& options);
  bool IsFinal(const Video& video) const {
    return has_ended_ || (!video.MayGrow() && FramesReady(video) == video.segment.frames);
  }
  // Whether rows that were held back can be delivered now.
  bool CanRelease(const Table& table) const;

  absl::StatusOr<std::optional<Update>> Round(Session& session);
  absl::StatusOr<Data> AnswerNewRows(Session& session, const Table& table, Position& position);
  absl::StatusOr<std::optional<absl::Time>> NextWindowEnd(Session& session,
                                                          const Table& table) const;
  // Adds the work to stats(), and shows the cursor to Lag.
  void Publish(const Stats& work, const Cursor& answered);
  Update Deliver(const Data& data);
  absl::StatusOr<double> LagIn(Session& session) const;

  const std::shared_ptr<Engine> engine_;
  SubscriptionManager& manager_ = engine_->extension<SubscriptionManager>();
  const StandingQuery query_;
  SubscriptionManager::Member member_;
  std::string digest_;  // The hash of the query, if the subscription has a name.
  std::atomic<bool> is_over_ = false;
  std::atomic<bool> is_in_next_ = false;
  std::stop_source closing_;

  Mutex next_mutex_;  // Held for the whole of Next. It guards position_ to unreported_.
  Position position_;
  bool is_saved_ = true;
  std::optional<SubscriptionManager::MicroBatch> micro_batch_;  // Set while it is partly answered.
  bool has_ended_ = false;                                      // The table's streams have ended.
  bool has_flushed_ = false;  // A round has begun since they ended.
  bool is_shed_ = false;      // Rows have been skipped since the last update.
  Stats unreported_;          // The work since the last update.

  mutable Mutex stats_mutex_;
  Stats stats_ ABSL_GUARDED_BY(stats_mutex_);
  Cursor answered_ ABSL_GUARDED_BY(stats_mutex_);  // A copy of position_.cursor, for other threads.
};

}  // namespace viva
