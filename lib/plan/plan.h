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
#include "core/term.h"
#include "core/tracking.h"
#include "store/catalog.h"
#include "viva/query.h"

namespace viva {

// For each column of a step, how much of it is read, if anything.
using Demands = std::vector<std::optional<Detail>>;

// The steps of a plan. Their terms read the columns of the step's input by slot.
namespace step {

struct Evaluate;

// Has a scan give the next step only some of its rows, which it finds by testing that step's
// filter.
struct Search {
  enum class Kind : std::uint8_t {
    kLimit,      // All that pass, the likeliest first.
    kDurations,  // Those in runs that may last `min_duration`.
    kFirstHits,  // One of each video that passes, and also meets any `goal`.
    kCertified,  // As many as `accuracy` asks for.
  };

  Kind kind = Kind::kLimit;
  // If set, it gives whole runs of such rows, which go on over this many seconds of others.
  std::optional<double> gap;
  double min_duration = 0;
  std::optional<std::size_t> goal;  // An output of the next step.
  Accuracy accuracy;
};

// Something that may predict which rows pass, or what they add up to.
struct Clue {
  std::string name;
  // Over the table's columns. It gives a truth, a number or a vector.
  std::shared_ptr<const Evaluate> question;
  // Only a PROXY hint's may make calls: always if it is named, and else if they pay.
  std::string hint;
  bool named = false;
  bool trusted = false;  // The higher it is, the likelier a row is to pass.
};

// A column that an Evaluate step gets by asking about the rows around its own.
struct Probe {
  Type type() const;
  enum class Kind : std::uint8_t {
    kNearby,  // The greatest value within `seconds`. NULL is above FALSE and below any number.
    kStable,  // The value of two rows, at most `seconds` apart, that agree and lie either side.
    kClip,    // The mean of element i of the list that is on screen `offsets[i]` later.
    kTrack,   // The detections, each with the id of its track.
  };

  Kind kind = Kind::kNearby;
  const Table* table = nullptr;
  std::shared_ptr<const Evaluate> question;  // Over the table's columns. It gives the value.
  double seconds = 0;
  std::vector<double> offsets;
  TrackSettings tracking;
  bool named = false;  // Unless it is, it may say nothing where asking would not pay.

  std::size_t frame_slot = 0;
  std::size_t slot = 0;  // Past the input's own columns.
  TermPtr wanted;        // It may be NULL where this is FALSE. Null for all rows. It makes no call.
};

// Has an index give the next step only the rows whose vectors seem nearest to a constant.
struct Nearest {
  const IndexEntry* index = nullptr;
  TermPtr vector;  // Over the table's columns.
  Value::Vector query;
  std::size_t count = 0;  // Of rows that pass the next step's filter,
  double gap = 0;         // and start so many seconds apart.
};

// The rows of a video table, video by video and in order of time; see columns.h. An Evaluate
// follows it.
struct Scan {
  const Table* table = nullptr;
  // The next step applies `filter`. A video is not touched if its zone maps rule that out, or if
  // `video_filter`, which reads only columns that have one value a video, rejects it.
  TermPtr filter;
  TermPtr video_filter;
  std::optional<Search> search;
  std::optional<Nearest> nearest;
  std::vector<Clue> clues;     // For the search, or for an Estimate above.
  std::optional<Column> only;  // These frames, which are in order, in place of all.
};

// The rows of an ordinary table, in order, but for chunks whose zone maps rule out `filter`.
struct Read {
  const Table* table = nullptr;
  TermPtr filter;
  Demands needed;
};

struct Values {
  Batch rows;
  const Table* table = nullptr;  // If they are those of videos(table).
};

// The one step that runs functions: it gives `outputs` for the rows that pass `filter`, in order.
struct Evaluate {
  TermPtr filter;  // May be null.
  Terms outputs;   // Null for one that nothing reads.
  // The IMAGE that calls read and that their results are stored by. With none, they go by value.
  std::optional<std::size_t> frame_slot;
  // If set, its value for the last row examined, passed or not, tells the next step how far we are.
  TermPtr horizon;
  // A later step may stop asking, so little should be computed ahead.
  bool may_stop_early = false;
  // For each call, by its id, how much of its detections is read.
  std::map<std::string, Detail> details;
  std::vector<Probe> probes;  // By slot.
};

inline Type Probe::type() const {
  if (kind == Kind::kTrack) return Type::TrackedDetections();
  return kind == Kind::kClip ? Type::Double() : question->outputs[0]->type;
}

// Groups by the first `keys` columns. Gives those, and then the aggregates.
struct Aggregate {
  std::size_t keys = 0;
  Terms aggregates;
};

// Like Aggregate, but from a sample of the frames. After the measures, it gives the low and the
// high bound of each.
struct Estimate {
  struct Measure {
    enum class Function : std::uint8_t { kCount, kSum, kAverage };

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
  Terms
      lineage;  // Each column of the input over those of the scan. Null where it is more than that.
};

// How far a subscription has got in a video, and how far it gets now, in seconds.
struct LiveEdge {
  double before = 0;
  std::optional<double> now;  // None if no more rows will come.
  std::optional<double>
      held_from;  // The step sets it: the start of the first window that it holds back.
};

// Merges the rows' own windows, which are column 0, into whole ones. Columns 1 up to `split_keys`
// split a window where they change; up to `keys` they show its first row. Gives those, and then
// the aggregates.
struct MergeWindows {
  std::size_t split_keys = 1;
  std::size_t keys = 1;
  Terms aggregates;
  double gap = 0;
  double min_duration = 0;
  // A join may give several rows for a frame. Then a window is open for each value that splits.
  bool repeats_frames = false;
  // If set, it gives just the windows that have become whole between a video's two edges.
  std::map<std::string, LiveEdge, std::less<>>* edges = nullptr;
};

// Keeps the first row with each value of the first `keys` columns.
struct Distinct {
  std::size_t keys = 0;
};

// Stable.
struct Sort {
  struct Key {
    std::size_t slot = 0;
    SortDirection direction;
  };
  // Passes over a row that starts less than `gap` from one that sorts before it and is kept.
  struct Spacing {
    std::size_t window_slot = 0;
    double gap = 0;
  };

  std::vector<Key> keys;
  std::optional<std::size_t> wanted;  // No more rows than this will be asked for.
  std::optional<Spacing> spacing;
};

// Adds a column for each term, which is of kind kOver.
struct Over {
  Terms terms;
};

// Adds a column for each term, which is of kind kUnnest, and gives a row for each of their
// elements. The lists go side by side, with NULL for those that run out.
struct Unnest {
  Terms terms;
  Demands needed;
};

// Gives a row for each match that a lookup finds, with the first columns of its side added.
struct Join {
  std::size_t lookup = 0;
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

}  // namespace step

// A tree of steps. It points into the Catalog that it was made from.
struct Plan {
  std::variant<step::Values, step::Scan, step::Read, step::Evaluate, step::Join, step::Aggregate,
               step::MergeWindows, step::Distinct, step::Sort, step::Over, step::Unnest,
               step::Union, step::Limit, step::Estimate>
      step;
  std::vector<Field> columns;
  std::vector<Plan> inputs;
};

// How to find the rows of a side that match some arguments. It serves joins, IN and EXISTS alike.
struct Lookup {
  // Compares a column of the side with an argument. NULL matches nothing.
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
  AnyElement any_element = AnyElement::kNeither;  // Of the first test for equality.
  // The column is at most, or at least, the argument. Both are numbers, dates or timestamps.
  std::optional<Test> at_most;
  std::optional<Test> at_least;
  // Only the row that is nearest by the one of these that is set.
  bool nearest = false;
  // What else must hold, or null. Its inputs are `operands`.
  TermPtr rest;
  std::vector<Operand> operands;
  // The column that a term of kind kFetch gives.
  std::optional<std::size_t> fetched;
};

// Rows that are held in memory, to be looked up.
struct Side {
  std::string name;
  Plan rows;
  std::set<std::size_t> lookups;  // Those that are used.
};

// What a query may spend on calls.
struct Budget {
  std::optional<std::int64_t> calls;
  std::optional<double> seconds;
  // For services and the machine's time together.
  std::optional<double> dollars;
  double dollars_a_second = 0;
};

struct QueryPlan {
  Plan root;
  std::vector<Side> sides;
  std::vector<Lookup> lookups;
  // The sides that are used. They run before the root, each after those that it looks up.
  std::vector<std::size_t> order;
  std::optional<Budget> budget;
};

}  // namespace viva
