#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "core/batch.h"
#include "core/bound_expr.h"
#include "core/shots.h"
#include "core/tracking.h"
#include "store/catalog.h"
#include "viva/query.h"

namespace viva {

// For each column of a node, how much of it is read, if anything.
using Demands = std::vector<std::optional<Detail>>;

// The nodes of a plan. Their expressions read the columns of the node's input by slot.
namespace node {

struct Evaluate;

// Makes a scan give only some of its rows, which it finds by testing the filter of the Evaluate
// above it.
struct Search {
  enum class Kind : std::uint8_t {
    kLimit,      // All rows that pass, the likeliest first.
    kDurations,  // The rows in runs that may last `min_duration`.
    kFirstHits,  // One row of each video that passes, and also meets any `goal`.
    kCertified,  // As many rows as `accuracy` asks for.
  };

  Kind kind = Kind::kLimit;
  // If set, the scan gives whole runs of such rows, and a run bridges gaps of this many seconds.
  std::optional<double> gap;
  double min_duration = 0;
  std::optional<std::size_t> goal;  // An output of the Evaluate.
  Accuracy accuracy;
};

// A cheap value that may predict which rows pass, or what they add up to.
struct ProxyScore {
  std::string name;
  // Computes a BOOLEAN, a number or a vector from the table's columns.
  std::shared_ptr<const Evaluate> subplan;
  // The PROXY hint that it comes from, if any. Such a score may make calls: always if the hint is
  // named in USING HINT, and otherwise if the calls pay.
  std::string hint;
  bool named = false;
  bool trusted = false;  // A row with a higher score is likelier to pass.
  // For the similarity to a query's words, the subplan's two calls. They are made only if they pay.
  ExprPtr frame_vector{};
  ExprPtr text_vector{};
};

// A further input column of an Evaluate, which is computed from the rows around each row.
struct TemporalOp {
  Type type() const;
  enum class Kind : std::uint8_t {
    kNearby,  // The greatest value within `seconds`. NULL is above FALSE and below any number.
    kStable,  // The value of two rows, at most `seconds` apart, that agree and lie either side.
    kShots,   // The shots that begin during the row, from the value on every frame around it.
    kClip,    // The mean of element i of the list that is on screen `offsets[i]` later.
    kTrack,   // The output of `tracking`.
  };

  Kind kind = Kind::kNearby;
  const Table* table = nullptr;
  std::shared_ptr<const Evaluate> subplan;  // Computes the value from the table's columns.
  double seconds = 0;
  std::vector<double> offsets;
  TrackJob tracking;
  bool named = false;      // If its hint is not named, it may give NULL where calls would not pay.
  bool all_agree = false;  // For kStable: any two values that are not NULL count as equal.

  // For kShots: whether a row also gives the shot that began before it, and a test of the table's
  // columns that a shot's first frame must pass for the shot to matter. The test may be null.
  bool gives_shots_under_way = false;
  std::shared_ptr<const Evaluate> starts{};

  std::size_t frame_slot = 0;
  std::size_t slot = 0;  // Past the input's own columns.
  ExprPtr wanted;        // The rows that need a value, or null for all. It makes no call.
};

// Makes a scan give only the rows whose vectors an index finds nearest to a constant.
struct Nearest {
  const IndexEntry* index = nullptr;
  ExprPtr vector;  // Over the table's columns.
  Value::Vector query;
  std::size_t count = 0;  // How many rows must pass the filter above.
  double gap = 0;         // The least seconds between two of those rows.
};

// The rows of a video table, video by video and in order of time; see columns.h. An Evaluate
// follows it.
struct Scan {
  const Table* table = nullptr;
  // The Evaluate above applies `filter`. The scan skips a video whose zone maps rule that out, or
  // that fails `video_filter`, which reads only columns with one value for each video.
  ExprPtr filter;
  ExprPtr video_filter;
  std::optional<Search> search;
  std::optional<Nearest> nearest;
  std::vector<ProxyScore> proxies;  // For the search, or for an Estimate above.
  std::optional<Column> only;       // These frames, which are in order, in place of all.
};

// The rows of an ordinary table, in order. Chunks whose zone maps rule out `filter` are skipped.
struct Read {
  const Table* table = nullptr;
  ExprPtr filter;
  Demands needed;
};

struct Values {
  Batch rows;
  const Table* table = nullptr;  // Set for the rows of videos(table).
};

// The only node that runs functions. It gives `outputs` for the rows that pass `filter`, in order.
struct Evaluate {
  ExprPtr filter;    // May be null.
  ExprList outputs;  // An output that nothing reads is pruned to null.
  // The IMAGE column that calls read and that keys their results. Without one, arguments do.
  std::optional<std::size_t> frame_slot;
  // If set, its value for the last row examined, passed or not, tells the node above how far the
  // input has got.
  ExprPtr watermark;
  // A later node may stop asking, so little should be computed ahead.
  bool may_stop_early = false;
  // For each call, by its id, how much of its detections is read.
  std::map<std::string, Detail> details;
  std::vector<TemporalOp> temporal_ops;  // By slot.
};

inline Type TemporalOp::type() const {
  if (kind == Kind::kTrack) return tracking.type();
  if (kind == Kind::kShots) return Type::List(ShotType());
  return kind == Kind::kClip ? Type::Double() : subplan->outputs[0]->type;
}

// Groups by the first `keys` columns. Gives those, and then the aggregates.
struct Aggregate {
  std::size_t keys = 0;
  ExprList aggregates;
};

// Like Aggregate, but from a sample of the frames. After the measures, it gives the low and the
// high bound of each.
struct Estimate {
  struct Measure {
    using Function = FunctionTraits::Estimator;

    Function function = Function::kCount;
    std::string name;
    std::vector<std::size_t> arguments;  // Slots. A row with a NULL in one does not count.
    std::optional<std::size_t> filter;
  };

  std::size_t keys = 0;
  std::vector<Measure> measures;
  Accuracy accuracy;
  std::size_t frame_slot = 0;
  bool repeats_frames = false;
  ExprList lineage;  // Each input column over the scan's columns, or null.
};

// How far a subscription has got in a video, and how far it gets now, in seconds.
struct LiveEdge {
  double before = 0;
  std::optional<double> now;        // None if no more rows will come.
  std::optional<double> held_from;  // Set by the node: the first unfinished window's start.
};

// Merges the rows' own windows, which are column 0, into whole ones. Columns 1 up to `split_keys`
// split a window where they change; up to `keys` they show its first row. Gives those, and then
// the aggregates.
struct MergeWindows {
  std::size_t split_keys = 1;
  std::size_t keys = 1;
  ExprList aggregates;
  double gap = 0;
  double min_duration = 0;
  // A join may give several rows for a frame. Then a window is open for each value that splits.
  bool repeats_frames = false;
  // If set, only the windows that became whole between a video's two edges are given.
  std::map<std::string, LiveEdge, std::less<>>* edges = nullptr;
};

// Keeps the first row with each value of the first `keys` columns.
struct Distinct {
  std::size_t keys = 0;
};

// A stable sort.
struct Sort {
  struct Key {
    std::size_t slot = 0;
    SortDirection direction;
  };
  // Skips a row that starts less than `gap` seconds from a row that sorts before it and is kept.
  struct Spacing {
    std::size_t window_slot = 0;
    double gap = 0;
  };

  std::vector<Key> keys;
  std::optional<std::size_t> wanted;  // No more rows than this will be asked for.
  std::optional<Spacing> spacing;
};

// Window functions: adds a column for each expression, which is of kind kOver.
struct Over {
  ExprList exprs;
};

// Adds a column for each expression, which is of kind kUnnest, and gives a row for each of their
// elements. The lists go side by side, with NULL for those that run out.
struct Unnest {
  ExprList exprs;
  Demands needed;
};

// Gives a row for each match that a join probe finds, with the first columns of its side added.
struct Join {
  std::size_t join_probe = 0;
  std::vector<std::size_t> arguments;  // Slots.
  bool keeps_unmatched = false;
  Demands needed;
};

// The rows of each input in turn.
struct Union {};

struct Limit {
  std::optional<std::int64_t> count;
  std::int64_t offset = 0;
};

}  // namespace node

// A tree of nodes. It points into the Catalog that it was made from.
struct Plan {
  template <typename... Nodes>
  bool Is() const {
    return (std::holds_alternative<Nodes>(node) || ...);
  }

  std::variant<node::Values, node::Scan, node::Read, node::Evaluate, node::Join, node::Aggregate,
               node::MergeWindows, node::Distinct, node::Sort, node::Over, node::Unnest,
               node::Union, node::Limit, node::Estimate>
      node;
  std::vector<Field> columns;
  std::vector<Plan> inputs;
};

// How to find the rows of a build side that match some arguments, for joins, IN and EXISTS alike.
struct JoinProbe {
  // Compares a column of the build side with an argument. NULL matches nothing.
  struct Test {
    std::size_t column = 0;
    std::size_t argument = 0;
    bool strict = false;
  };
  struct Operand {
    bool is_column = false;
    std::size_t index = 0;
  };
  // Which half of a test is a list, any of whose elements may match.
  enum class AnyElement : std::uint8_t { kNeither, kColumn, kArgument };

  std::size_t side = 0;
  std::vector<Test> equal;
  AnyElement any_element = AnyElement::kNeither;  // Applies to `equal[0]`.
  // The column is at most, or at least, the argument. Both are numbers, dates or timestamps.
  std::optional<Test> at_most;
  std::optional<Test> at_least;
  // For ASOF: only the nearest row matches, by whichever of those two bounds is set.
  bool nearest = false;
  // What else must hold, or null. Its inputs are `operands`.
  ExprPtr rest;
  std::vector<Operand> operands;
  // The column that an expression of kind kFetch gives.
  std::optional<std::size_t> fetched;
};

// Rows that are held in memory for join probes.
struct BuildSide {
  std::string name;
  Plan rows;
  std::set<std::size_t> join_probes;  // The join probes that are used.
};

// What a query may spend on calls.
struct BudgetLimits {
  std::optional<std::int64_t> calls;
  std::optional<double> seconds;
  // Services and machine time together.
  std::optional<double> dollars;
  double dollars_a_second = 0;
};

inline bool HasBudget(const Accuracy& accuracy) {
  return accuracy.budget_calls || accuracy.budget_seconds || accuracy.budget_dollars;
}

// The plan of a whole statement.
struct QueryPlan {
  // The root, and then the rows of every build side, used or not.
  std::vector<Plan*> Trees() {
    std::vector<Plan*> trees = {&root};
    for (BuildSide& side : build_sides) trees.push_back(&side.rows);
    return trees;
  }

  Plan root;
  std::vector<BuildSide> build_sides;
  std::vector<JoinProbe> join_probes;
  // The build sides that are used, in the order in which they run. The root runs last.
  std::vector<std::size_t> order;
  std::optional<BudgetLimits> budget;
};

}  // namespace viva
