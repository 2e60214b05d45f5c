#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/batch.h"
#include "exec/eval/evaluator.h"
#include "exec/operators/grouper.h"
#include "plan/plan.h"

namespace viva {

// A build side's rows, indexed for one join probe: grouped by the columns that must be equal, and
// within a group laid out as an interval tree. Immutable, so threads may search it at once.
class JoinTable {
 public:
  class Search;

  JoinTable(JoinProbe join_probe, Batch rows);

  const Batch& rows() const { return rows_; }

 private:
  struct Entry {
    std::int64_t low = 0;    // The key of the probe's `at_most` column.
    std::int64_t high = 0;   // The key of its `at_least` column.
    std::int64_t reach = 0;  // The greatest `high` in the subtree whose root this is.
    std::uint32_t row = 0;
  };

  // The middle of a range of entries is the root of their tree.
  static std::int64_t SetReach(std::span<Entry> entries);

  JoinProbe join_probe_;
  Batch rows_;
  Grouper groups_;
  std::vector<Entry> entries_;  // By group, and then by `low`.
  Rows starts_;                 // Where each group begins in `entries_`, and last their end.
};

// The tables of one query.
struct JoinTables {
  std::vector<std::unique_ptr<const JoinTable>> by_probe;
  std::atomic<bool> abandoned = false;  // The query has ended, so a long search should too.
};

// Finds the matches of a batch of arguments.
class JoinTable::Search {
 public:
  // The matches of the argument rows from `begin` up to `end`, in order.
  struct Matches {
    std::size_t begin = 0;
    std::size_t end = 0;
    Rows rows;
    Rows found;  // For each of `rows`, a row of the table.
    // The errors of pairs that could not be tested, by row.
    std::vector<std::pair<std::uint32_t, absl::Status>> faults;
  };

  Search(const JoinTable& table, Batch arguments, const JoinTables& tables);

  bool done() const { return next_ == arguments_.size; }
  // Returns about a batch of matches. It may stop at `enough` matches for a row.
  Matches Next(std::size_t enough = ~std::size_t{0});

  // Alternatives to Next that give a value for each row, for EXISTS and for scalar subqueries.
  Outcome Exists();
  Outcome Fetch();

 private:
  void AddCandidates(std::size_t row, std::size_t limit, Rows& found);
  void AddOverlapping(std::span<const Entry> entries, std::size_t limit, Rows& found) const;
  void AddNearest(std::size_t begin, std::size_t end, Rows& found);
  void TestRest(Matches& matches) const;

  const JoinTable& table_;
  const JoinProbe& join_probe_;
  const JoinTables& tables_;
  Batch arguments_;
  Rows groups_;  // For each row or, if an argument is a list of keys, for each element.
  std::size_t next_ = 0;

  // The current row's bounds, and where the last one's nearest entry was.
  std::int64_t most_low_ = 0;
  std::int64_t least_high_ = 0;
  std::size_t nearest_ = 0;
};

}  // namespace viva
