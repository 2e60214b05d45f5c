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

// Why rows have no value. A row's failure is data until the row turns out to matter.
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

// What a function with OVER computes, and over which rows. The term's arguments are the function's
// own, then the partition's keys, then the order's.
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
  // Of kWhole: the values of a whole partition, from its own arguments. It stops if `poll` fails.
  absl::StatusOr<Column> (*whole)(std::span<const Column> args,
                                  absl::FunctionRef<absl::Status()> poll) = nullptr;
};

// How a term of kind kInfer takes its second argument, which is NULL where it has nothing to say,
// in place of its first. An error in the second also says nothing.
struct Inference {
  enum class Policy : std::uint8_t {
    kAlways,
    kIfWorth,  // Unless the first is known, or would cost less.
    kIfKnown,  // It makes no call for the second.
  };

  Policy policy = Policy::kAlways;
  std::vector<std::string> hints;  // Those that the second relies on.
  bool warns = true;               // Of an error in the second.
};

struct LabelSet;
struct Term;
using TermPtr = std::shared_ptr<const Term>;
using Terms = std::vector<TermPtr>;

// A bound expression: its names resolved, its types settled and its virtual columns expanded.
struct Term {
  enum class Kind : std::uint8_t {
    kConstant,
    kInput,  // A column of the operator's input.
    kScalar,
    kAnd,
    kOr,
    kCase,   // Its arguments are conditions and values in turn, and last the value otherwise.
    kEach,   // The list of `body` for each element of the first argument.
    kCall,   // A Function, whose results are cached.
    kInfer,  // See Inference.
    // Looks its arguments up among other rows, by the plan's lookup number `slot`.
    kExists,  // Whether any row matches.
    kFetch,   // A value of the one row that matches.
    kAggregate,
    kOver,
    kUnnest,
    kTimeWindow,  // Its arguments are constants: the gap, or NULL, and the least duration.
  };

  Kind kind = Kind::kConstant;
  Type type;
  std::string name;     // As the user calls it.
  std::string written;  // If set, how plans show it: a model is several terms that nobody wrote.
  Terms args;

  Column constant;
  Value picture;  // See PictureTerm.
  std::size_t slot = 0;
  Kernel kernel;
  TermPtr body;  // Its input 0 is the element, and its others are the other arguments.
  std::shared_ptr<Function> function;
  bool is_edited =
      false;  // A call's last argument is then not its function's, but its image's edits.
  MakeAccumulator accumulator;
  OverClause over;
  Inference inference;
  // What it looks at in the detections that it is given, apart from those that it passes on.
  Detail reads = Detail::kAll;
  // Set where labels enter a term: on a model's result, or on a column. See labels.h.
  std::shared_ptr<const LabelSet> labels;
  // Whether its value takes a call. An input may be marked so; the rest is derived.
  bool costly = false;

  // MakeTerm derives these. Terms that mean the same have the same `id`.
  std::string id;
  std::size_t depth = 1;
  std::size_t node_count = 1;
  bool has_call = false;
  bool has_aggregate = false;  // Or a time window.
  bool has_over_or_unnest = false;

  bool is_constant() const { return kind == Kind::kConstant; }
  bool is_lookup() const { return kind == Kind::kExists || kind == Kind::kFetch; }
  bool IsScalar(std::string_view function) const {
    return kind == Kind::kScalar && name == function;
  }
  Value value() const { return constant.Get(0); }
  // Whether this is a call with an IMAGE argument.
  bool reads_pixels() const;
};

// Completes a term. A scalar function of constants becomes a constant, unless it fails.
TermPtr MakeTerm(Term term);

// The value must conform to the type.
TermPtr ConstantTerm(const Type& type, const Value& value);
TermPtr InputTerm(std::size_t slot, const Field& field, bool costly = false);
TermPtr ScalarTerm(std::string name, const Type& type, Terms args, Kernel kernel,
                   Detail reads = Detail::kAll);

// A member of a struct, a detection or a window.
TermPtr FieldTerm(const TermPtr& parent, std::size_t index);
// The two must have the same type.
TermPtr InferTerm(TermPtr otherwise, TermPtr said, Inference inference);

// The value of `term` where that takes no call and is not NULL, and `otherwise` elsewhere.
TermPtr IfKnown(const TermPtr& term, const Value& otherwise = {});

// Whether the value of `term` would take a call.
TermPtr IsUnknown(const TermPtr& term);
// The value of `term`, and NULL where that fails.
TermPtr Forgiving(const TermPtr& term);

// Until its lambda is closed, an element is an input with a slot from here on.
inline constexpr std::size_t kFirstElementSlot = std::size_t{1} << 32;

// The list of `body(element)` for each element of `list`. The body may use any outer term, but may
// not pass the element to a cached function or an aggregate.
absl::StatusOr<TermPtr> EachTerm(const TermPtr& list, const std::string& element_name,
                                 absl::FunctionRef<absl::StatusOr<TermPtr>(const TermPtr&)> body);

// Replaces subterms, parents first, with ones of the same type. `replace` returns null to go on
// into a term's arguments.
TermPtr Rewrite(const TermPtr& term, absl::FunctionRef<TermPtr(const TermPtr&)> replace);

// Puts `inputs[slot]` in the place of each input.
TermPtr Substitute(const TermPtr& term, const Terms& inputs);

// Whether the term, or any below it, passes the test.
bool Contains(const TermPtr& term, absl::FunctionRef<bool(const Term&)> test);

// Visits the term and all below it, parents first.
void Walk(const TermPtr& term, absl::FunctionRef<void(const TermPtr&)> visit);

// The distinct calls in the terms.
Terms CallsIn(const Terms& terms);

// The place of `term` in `terms`, where it is added if no equal one is there.
std::size_t Intern(Terms& terms, const TermPtr& term);

// For plans and messages.
std::string ToString(const Term& term);

}  // namespace viva
