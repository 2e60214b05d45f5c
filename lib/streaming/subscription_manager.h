#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>

#include "engine/engine.h"
#include "streaming/standing_query.h"

namespace viva {

// The subscriptions of one Engine. It decides which new rows each gets, and makes the calls for
// those in one pass, on the thread of whichever asks first. Thread-safe.
class SubscriptionManager final : public Engine::Extension {
 public:
  using ShedRanges = std::map<std::int64_t, std::vector<ShedRange>>;  // By a video's arrival.

  // The rows that a member may now answer for.
  struct MicroBatch {
    Cursor watermark;
    // The catalog to read, in which shed frames are no rows. Null if nothing is new.
    std::shared_ptr<const Catalog> catalog;
    Share share;
    bool is_shed = false;
    double rows = 0;  // An estimate of the number of new rows.
  };

  struct Member {
    const StandingQuery& query;
    std::string name;
    std::optional<double> max_delay;

    // The manager's mutex guards the remaining fields.
    MicroBatch ready;
    ShedRanges shed_ranges;
    double seconds_a_row = 0;                            // Wall-clock time.
    bool is_claimed = false;                             // A pass is working for this member.
    std::optional<Stopwatch> since_asked = Stopwatch();  // None after a failure.
  };

  // Fails if another member has the name. The member must live until Leave returns.
  absl::Status Join(Member& member);
  void Leave(Member& member);

  // Whether Take would give new rows of this table.
  bool HasNewRows(Member& member, const Table& table);
  // The micro-batch that another member's pass has made ready for this one, or else that of a new
  // pass. Its catalog is never null.
  absl::StatusOr<MicroBatch> Take(Session& session, Member& member);
  // Records how long a member that is not shareable took to answer a micro-batch.
  void Measure(Member& member, const MicroBatch& micro_batch, double seconds);
  // The member is left out of passes until it asks again.
  void NoteFailure(Member& member);

 private:
  class Pass;

  Mutex mutex_;
  std::condition_variable released_;
  std::list<Member*> members_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
