#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "database/standing_query.h"

namespace viva {

// The subscriptions of one Engine. It decides which new rows each gets, and makes the calls for
// those in one pass, on the thread of whichever asks first. Thread-safe.
class Audience {
 public:
  using Thinnings = std::map<std::int64_t, std::vector<Thinning>>;  // By a video's arrival.

  // The rows that a member may now answer for.
  struct Portion {
    Cursor reach;
    std::shared_ptr<const Catalog>
        catalog;  // In which skipped rows are none. Null if nothing is new.
    Share share;
    bool is_shed = false;
    double rows = 0;  // About so many are new.
  };

  struct Member {
    const StandingQuery& query;
    std::string name;
    std::optional<double> max_delay;

    // The mutex guards the rest.
    Portion ready;
    Thinnings thinnings;
    double seconds_a_row = 0;                            // On the clock.
    bool is_claimed = false;                             // By a pass that is under way.
    std::optional<Stopwatch> since_asked = Stopwatch();  // None after a failure.
  };

  // It fails if another has the name. The member must stay until it has left.
  absl::Status Join(Member& member);
  void Leave(Member& member);

  // Whether Take would give new rows of this table.
  bool HasNews(Member& member, const Table& table);
  // What has been made ready for the member since the last call, or else what has come since. Its
  // catalog is never null.
  absl::StatusOr<Portion> Take(Session& session, Member& member);
  // For one that is not shareable: what answering for a portion took.
  void Measure(Member& member, const Portion& portion, double seconds);
  // The member is left out of passes until it asks again.
  void NoteFailure(Member& member);

 private:
  class Pass;

  std::mutex mutex_;
  std::condition_variable released_;
  std::list<Member*> members_;
};

}  // namespace viva
