#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "database/audience.h"
#include "viva/stream.h"

namespace viva {

// What is behind a Subscription: it turns portions of new rows into updates, and keeps its place.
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
  struct Place {
    std::string Pack() const;
    static std::optional<Place> Unpack(std::string_view bytes);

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
  bool IsFinal(const Video& video) const { return has_ended_ || !video.MayGrow(); }
  // Whether rows that it holds back can go out now.
  bool CanRelease(const Table& table) const;

  absl::StatusOr<std::optional<Update>> Round(Session& session);
  absl::StatusOr<Data> AnswerNewRows(Session& session, const Table& table, Place& place);
  absl::StatusOr<std::optional<absl::Time>> NextWindowEnd(Session& session,
                                                          const Table& table) const;
  Update Deliver(const Data& data);
  absl::StatusOr<double> LagIn(Session& session) const;

  const std::shared_ptr<Engine> engine_;
  const StandingQuery query_;
  Audience::Member member_;
  std::string digest_;  // Of the query, if it has a name.
  std::atomic<bool> is_over_ = false;
  std::atomic<bool> is_in_next_ = false;
  std::stop_source closing_;

  std::mutex turn_;  // Guards from here to the next.
  Place place_;
  bool is_saved_ = true;
  std::optional<Audience::Portion> portion_;  // That is not answered to its end.
  bool has_ended_ = false;                    // The table's streams have.
  bool has_flushed_ = false;                  // A round has begun since then.
  bool is_shed_ = false;                      // Since the last update.
  Stats untold_;

  mutable std::mutex stats_mutex_;
  Stats stats_;
  Cursor answered_;  // A copy of the place's, for other threads.
};

}  // namespace viva
