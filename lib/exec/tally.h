#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "viva/function.h"
#include "viva/result.h"

namespace viva {

// The statistics and warnings of a query, or of one of its steps. Thread-safe.
class Tally {
 public:
  struct Time {
    double seconds = 0;
    bool takes_turns = false;  // One thread at a time is in it.
    std::optional<Service> service{};
  };

  // What EXPLAIN needs of a step beside its Stats.
  struct Work {
    std::int64_t rows = 0;
    std::int64_t rows_scanned = 0;
    double scale = 1;  // In a rehearsal: how many rows each one scanned stands for.
    std::map<std::string, Time> functions;
    double decoding_seconds = 0;
    std::map<std::string, double> proxies;  // As RateClues gives them.
  };

  // What a receipt tells of the rows.
  struct Trail {
    std::set<std::int64_t> videos;
    std::optional<std::set<std::int64_t>> sampled;  // The frames that functions were run on.
  };

  // A step's tally passes all but its Work on to the query's.
  explicit Tally(std::shared_ptr<Tally> whole = nullptr) : whole_(std::move(whole)) {}

  void Count(absl::FunctionRef<void(Stats&)> update) {
    if (whole_) whole_->Count(update);
    const std::scoped_lock lock(mutex_);
    update(stats_);
  }

  void CountLoaded(std::size_t bytes) {
    Count([&](Stats& stats) { stats.bytes_loaded += static_cast<std::int64_t>(bytes); });
  }

  void Account(absl::FunctionRef<void(Work&)> update) {
    const std::scoped_lock lock(mutex_);
    update(work_);
  }

  // Says each thing once.
  void Warn(std::string warning) {
    if (whole_) return whole_->Warn(std::move(warning));
    const std::scoped_lock lock(mutex_);
    warnings_.insert(std::move(warning));
  }

  // A service's call has failed, and gives NULL. It keeps each function's first cause.
  void Fail(const std::string& function, const absl::Status& cause) {
    if (whole_) return whole_->Fail(function, cause);
    const std::scoped_lock lock(mutex_);
    ++stats_.failed[function];
    causes_.emplace(function, cause.message());
  }

  // The row with this frame has read such a NULL, so what it comes to is not known.
  void NoteUnknown(std::int64_t frame) {
    if (whole_) return whole_->NoteUnknown(frame);
    const std::scoped_lock lock(mutex_);
    unknown_frames_.insert(frame);
  }

  bool IsUnknown(std::int64_t frame) const {
    if (whole_) return whole_->IsUnknown(frame);
    const std::scoped_lock lock(mutex_);
    return unknown_frames_.contains(frame);
  }

  // The answer rests on this frame, which did not decode whole. See SegmentStore::kSound.
  void NoteDamage(FrameRef frame) {
    if (whole_) return whole_->NoteDamage(frame);
    const std::scoped_lock lock(mutex_);
    damage_.insert(frame);
  }

  void NoteVideo(std::int64_t id) {
    const std::scoped_lock lock(mutex_);
    trail_.videos.insert(id);
  }

  // Without the first, the second does nothing.
  void KeepSampled() {
    const std::scoped_lock lock(mutex_);
    trail_.sampled.emplace();
  }
  void NoteSampled(const std::vector<std::int64_t>& frames) {
    if (whole_) return whole_->NoteSampled(frames);
    const std::scoped_lock lock(mutex_);
    if (trail_.sampled) trail_.sampled->insert(frames.begin(), frames.end());
  }

  // The hints have decided a row.
  void Rely(const std::vector<std::string>& hints) {
    if (whole_) return whole_->Rely(hints);
    const std::scoped_lock lock(mutex_);
    hints_.insert(hints.begin(), hints.end());
  }

  // The answer is not exact, but worth this.
  void Promise(Guarantee guarantee) {
    if (whole_) return whole_->Promise(std::move(guarantee));
    const std::scoped_lock lock(mutex_);
    promise_ = std::move(guarantee);
  }

  std::optional<Guarantee> promise() const { return Read(promise_); }
  Stats stats() const { return Read(stats_); }
  Trail trail() const { return Read(trail_); }
  Work work() const { return Read(work_); }
  std::set<FrameRef> damage() const { return Read(damage_); }
  std::set<std::string> hints() const { return Read(hints_); }

  std::vector<std::string> warnings() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> all(warnings_.begin(), warnings_.end());
    for (const auto& [function, cause] : causes_) {
      all.push_back(absl::StrCat(function, " is NULL where its calls failed (",
                                 stats_.failed.at(function),
                                 "), which the next query tries again. The first: ", cause));
    }
    return all;
  }

 private:
  template <typename T>
  T Read(const T& member) const {
    const std::scoped_lock lock(mutex_);
    return member;
  }

  const std::shared_ptr<Tally> whole_;
  mutable std::mutex mutex_;
  Stats stats_;
  Work work_;
  Trail trail_;
  std::set<std::string> warnings_;
  std::map<std::string, std::string> causes_;
  std::set<std::int64_t> unknown_frames_;
  std::set<FrameRef> damage_;
  std::set<std::string> hints_;
  std::optional<Guarantee> promise_;
};

}  // namespace viva
