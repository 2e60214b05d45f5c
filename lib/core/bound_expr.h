#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/column.h"
#include "core/function.h"

namespace viva {

// The errors of single rows. An error fails the query only once its row turns out to matter.
class Faults {
 public:
  // A quick test: it may be false although every fault has been cleared.
  bool empty() const { return reasons_.empty(); }
  bool Has(std::size_t row) const { return row < reasons_.size() && !reasons_[row].ok(); }
  // Requires Has(row).
  const absl::Status& operator[](std::size_t row) const { return reasons_[row]; }

  void Set(std::size_t row, absl::Status reason) {
    if (row >= reasons_.size()) reasons_.resize(row + 1);
    reasons_[row] = std::move(reason);
  }
  void Clear(std::size_t row) {
    if (row < reasons_.size()) reasons_[row] = absl::OkStatus();
  }

 private:
  std::vector<absl::Status> reasons_;
};

// A cheap function of `size` rows. An argument of one row is a constant.
using Kernel =
    std::function<Column(std::span<const Column> args, std::size_t size, Faults& faults)>;

// A kernel that fails every row.
Kernel FailingKernel(const Type& type, absl::Status reason);

// The running state of an aggregate, for groups numbered from 0.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  // Adds row i of `args` to group `groups[i]`, which is below `group_count`.
  virtual void Add(std::span<const Column> args, const Rows& groups, std::size_t group_count) = 0;
  // Gives the first `count` groups' values and forgets them; the rest are then numbered from 0.
  virtual absl::StatusOr<Column> Emit(std::size_t count) = 0;
  // The value of group 0 so far.
  virtual absl::StatusOr<Value> Peek() const = 0;
};

using MakeAccumulator = std::function<std::unique_ptr<Accumulator>()>;

struct SortDirection {
  bool descending = false;
  bool nulls_first = false;
};

// What a function with OVER computes, and over which rows. The expression's arguments are the
// function's own, then the partition's keys, then the order's.
struct OverClause {
  // The own arguments of kLag and kLead are the value, the distance and the default.
  enum class Function : std::uint8_t {
    kAggregate,
    kRowNumber,
    kRank,
    kDenseRank,
    kLag,
    kLead,
    kWhole
  };

  Function function = Function::kAggregate;
  std::size_t arguments = 0;
  std::vector<SortDirection> order;
  // As in viva::Partition.
  bool rows = false;
  std::optional<double> from;
  std::optional<double> to;
  // For kWhole: computes a whole partition from its own arguments, and stops if `poll` fails.
  absl::StatusOr<Column> (*whole)(std::span<const Column> args,
                                  absl::FunctionRef<absl::Status()> poll) = nullptr;
};

// How an expression of kind kSubstitution uses its second argument, which a hint supplies, in place
// of its first. Where the second is NULL or fails, the first is used.
struct HintSubstitution {
  enum class Policy : std::uint8_t {
    kAlways,
    kIfWorth,  // Unless the first is cached, or would cost less.
    kIfKnown,  // Only where the second takes no call.
  };

  Policy policy = Policy::kAlways;
  std::vector<std::string> hints;  // The hints that the second argument relies on.
  bool warns = true;               // Whether an error in the second argument gives a warning.
};

struct TrackJob;

// What a built-in function declares about itself, so that the planner and the executor need no list
// of functions' names. The defaults promise nothing.
struct FunctionTraits {
  // How the range of the value follows from the ranges of the arguments.
  enum class Range : std::uint8_t {
    kUnknown,
    kNonNegative,
    kSame,     // The value is the argument, in a wider type.
    kRounded,  // With one argument, the value lies between its floor and its ceiling.
    kAbsolute,
    kLeast,
    kGreatest,
  };
  // Which rows the value depends on. Past its own row, a temporal operator must compute it.
  enum class Context : std::uint8_t { kRow, kShots, kClip, kTrack };
  enum class Estimator : std::uint8_t { kCount, kSum, kAverage };

  Range range = Range::kUnknown;
  Context context = Context::kRow;
  bool is_similarity = false;
  bool may_use_index = false;       // A vector index may rank rows by it.
  bool is_first_not_null = false;   // An argument is computed only where those before it are NULL.
  bool is_score_threshold = false;  // Detections below a score are dropped, and the rest kept.
  // For a model's detections: the least score that should start a track.
  std::optional<double> confident_score{};
  // For a threshold that the user did not set: the least score that may carry a track on.
  std::optional<double> weak_score{};
  std::shared_ptr<const TrackJob> tracking{};  // Set if the context is kTrack.

  // These describe aggregates.
  std::optional<Estimator> estimator{};  // How a sample can estimate it, if one can.
  bool is_any_true = false;              // One TRUE row settles it.
  bool is_distinct = false;
  bool is_filtered = false;  // The last argument is the condition of FILTER.
};

struct LabelSet;
struct BoundExpr;
using ExprPtr = std::shared_ptr<const BoundExpr>;
using ExprList = std::vector<ExprPtr>;

// A bound expression: its names resolved, its types settled and its virtual columns expanded.
struct BoundExpr {
  enum class Kind : std::uint8_t {
    kConstant,
    kInput,  // A column of the operator's input.
    kScalar,
    kAnd,
    kOr,
    kCase,          // The arguments are conditions and values in turn, and last the value of ELSE.
    kEach,          // The list of `body` for each element of the first argument.
    kCall,          // A Function, whose results are cached.
    kSubstitution,  // See HintSubstitution.
    // These two probe a build side with their arguments, by the plan's join probe number `slot`.
    kExists,  // Whether any row matches.
    kFetch,   // A value of the one row that matches.
    kAggregate,
    kOver,
    kUnnest,
    kTimeWindow,  // The arguments are constants: the gap, or NULL, and the least duration.
  };

  Kind kind = Kind::kConstant;
  Type type;
  std::string name;     // As the user calls it.
  std::string written;  // If set, what EXPLAIN shows in place of a model's expansion.
  ExprList args;

  Column constant;
  Value picture;  // See PictureExpr.
  std::size_t slot = 0;
  Kernel kernel;
  ExprPtr body;  // For kEach. Input 0 is the element, and the others are the other arguments.
  std::shared_ptr<Function> function;
  bool is_edited = false;  // The call's last argument is its image's edits.
  MakeAccumulator accumulator;
  OverClause over;
  HintSubstitution substitution;
  // How much it reads of the detections that it is given, apart from those that it passes on.
  Detail reads = Detail::kAll;
  FunctionTraits traits;
  // Set where labels enter an expression: on a model's result, or on a column. See labels.h.
  std::shared_ptr<const LabelSet> labels;
  // What a picture shows where the value is TRUE, or has one of these labels or texts. A search may
  // try first the frames that are similar to them. See WithWords.
  std::vector<std::string> words;
  // Whether the value takes a call. It is set on inputs, and derived for other kinds.
  bool costly = false;

  // MakeBoundExpr derives these. Expressions that mean the same have the same `id`.
  std::string id;
  std::size_t depth = 1;
  std::size_t node_count = 1;
  bool has_call = false;
  bool has_aggregate = false;  // Or a time window.
  bool has_over_or_unnest = false;

  bool is_constant() const { return kind == Kind::kConstant; }
  bool is_input() const { return kind == Kind::kInput; }
  bool is_per_row() const { return !has_aggregate && !has_over_or_unnest; }
  bool is_join_probe() const { return kind == Kind::kExists || kind == Kind::kFetch; }
  bool IsScalar(std::string_view function) const {
    return kind == Kind::kScalar && name == function;
  }
  Value value() const { return constant.Get(0); }
  // Whether this is a call with an IMAGE argument.
  bool reads_pixels() const;
};

// Fills in the derived members. A scalar function of constants is folded, unless it fails.
ExprPtr MakeBoundExpr(BoundExpr expr);

// The value must conform to the type.
ExprPtr ConstantExpr(const Type& type, const Value& value);
ExprPtr InputExpr(std::size_t slot, const Field& field, bool costly = false);
ExprPtr ScalarExpr(std::string name, const Type& type, ExprList args, Kernel kernel,
                   Detail reads = Detail::kAll);

// A copy of `scalar` with these traits. A scalar that was folded to a constant is left as it is.
ExprPtr WithTraits(const ExprPtr& scalar, const FunctionTraits& traits);

// A copy of `expr`, with the same id, that asks about these words: a question, phrases or choices.
// Unless they are a constant TEXT or list of TEXT, it is `expr` itself.
ExprPtr WithWords(const ExprPtr& expr, const BoundExpr& words);

// A member of a struct, a detection or a window.
ExprPtr FieldExpr(const ExprPtr& parent, std::size_t index);
// An expression that gives `said` in place of `otherwise`. The two must have the same type.
ExprPtr SubstitutionExpr(ExprPtr otherwise, ExprPtr said, HintSubstitution substitution);

// The value of `expr` where that takes no call and is not NULL, and `otherwise` elsewhere.
ExprPtr IfKnown(const ExprPtr& expr, const Value& otherwise = {});

// Whether the value of `expr` would take a call.
ExprPtr IsUnknown(const ExprPtr& expr);
// The value of `expr`, and NULL where that fails.
ExprPtr NullOnError(const ExprPtr& expr);

// Until its lambda is closed, an element is an input with a slot from here on.
inline constexpr std::size_t kFirstElementSlot = std::size_t{1} << 32;

// The list of `body(element)` for each element of `list`. The body may use any outer expression,
// but may not pass the element to a cached function or an aggregate.
absl::StatusOr<ExprPtr> EachExpr(const ExprPtr& list, const std::string& element_name,
                                 absl::FunctionRef<absl::StatusOr<ExprPtr>(const ExprPtr&)> body);

// Replaces subexpressions, parents first, with ones of the same type. `replace` returns null to
// descend into an expression's arguments.
ExprPtr Rewrite(const ExprPtr& expr, absl::FunctionRef<ExprPtr(const ExprPtr&)> replace);

// Puts `inputs[slot]` in the place of each input.
ExprPtr Substitute(const ExprPtr& expr, const ExprList& inputs);

// Whether the expression, or any below it, passes the test.
bool Contains(const ExprPtr& expr, absl::FunctionRef<bool(const BoundExpr&)> test);

// Visits the expression and all below it, parents first.
void Walk(const ExprPtr& expr, absl::FunctionRef<void(const ExprPtr&)> visit);

// The distinct calls in the expressions.
ExprList CallsIn(const ExprList& exprs);

// The place of `expr` in `exprs`, where it is added if no equal one is there.
std::size_t Intern(ExprList& exprs, const ExprPtr& expr);

// The expression as EXPLAIN and error messages show it.
std::string ToString(const BoundExpr& expr);

}  // namespace viva
