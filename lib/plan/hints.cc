#include "plan/hints.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <ranges>

#include "core/names.h"
#include "core/values.h"
#include "plan/nodes.h"
#include "sql/location.h"

namespace viva {
namespace {

using enum Hint::Kind;

// The number of chains can grow factorially. Hints that are not chained still apply one by one.
constexpr std::size_t kMostBoundHints = 256;

ExprPtr InOrder(const ExprPtr& root) {
  return Rewrite(root, [](const ExprPtr& expr) -> ExprPtr {
    if (!IsJunction(*expr)) return nullptr;
    BoundExpr sorted = *expr;
    for (ExprPtr& operand : sorted.args) operand = InOrder(operand);
    std::ranges::sort(sorted.args, {}, &BoundExpr::id);
    sorted.args.erase(std::ranges::unique(sorted.args, {}, &BoundExpr::id).begin(),
                      sorted.args.end());
    return sorted.args.size() == 1 ? sorted.args[0] : MakeBoundExpr(std::move(sorted));
  });
}

absl::StatusOr<ExprPtr> BindPart(const std::string& sql, const Table& table,
                                 const BindContext& bind_context) {
  ASSIGN_OR_RETURN(ExprPtr expr, BindDefinition(table, sql, bind_context));
  if (!expr->is_per_row()) {
    return QueryError(
        "a hint is about single rows, so it cannot hold an aggregate, time_window, OVER or unnest");
  }
  if (expr->is_constant()) return QueryError(sql, " is a constant");
  return expr;
}

absl::Status CheckTypes(const BoundHint& bound, const HintEntry& hint) {
  const Type& a = bound.premise->type;
  const Type& b = bound.target->type;
  if (bound.kind == kStable) {
    return IsScalar(b) ? absl::OkStatus()
                       : QueryError("STABLE takes a scalar, and ", hint.b, " is ", b.ToString());
  }
  if (bound.kind == kEquals && bound.seconds == 0) {
    if (a == b && !HoldsMedia(b)) return absl::OkStatus();
    return QueryError("EQUALS takes two values of one type, not ", a.ToString(), " and ",
                      b.ToString());
  }
  const bool gates = bound.kind == kSuperset && b.kind() == Type::Kind::kList && !HoldsMedia(b);
  if (b != Type::Boolean() && !gates) {
    return QueryError(hint.b, " must be a condition", bound.kind == kSuperset ? " or a list" : "",
                      ", not ", b.ToString());
  }
  if (a == Type::Boolean() || (bound.kind == kProxy && a.is_number())) return absl::OkStatus();
  return QueryError(hint.a, " must be a condition", bound.kind == kProxy ? " or a score" : "",
                    ", not ", a.ToString());
}

double CostOf(const ExprPtr& expr) {
  double seconds = 0;
  for (const ExprPtr& call : CallsIn({expr})) seconds += call->function->cost();
  return seconds;
}

std::optional<BoundHint> Chain(const BoundHint& first, const BoundHint& second) {
  const auto decides = [](const BoundHint& bound) {
    return bound.kind != kProxy && bound.kind != kStable;
  };
  if (!decides(first) || !decides(second) ||
      std::ranges::find_first_of(first.names, second.names) != first.names.end() ||
      MeaningOf(first.target) != MeaningOf(second.premise)) {
    return std::nullopt;
  }
  if (first.target->type != Type::Boolean() && first.kind != kEquals) return std::nullopt;
  // Only EQUALS ever says TRUE, and only it and SUPERSET say FALSE of a whole neighbourhood.
  if (first.kind != kEquals && second.kind == kExcludes) return std::nullopt;
  if (first.kind == kExcludes && second.seconds > 0) return std::nullopt;
  BoundHint chain{first.kind == kEquals ? second.kind : first.kind, first.premise, second.target,
                  first.seconds + second.seconds, first.names};
  AppendAll(chain.names, second.names);
  return chain;
}

// The implication graph of conditions and their negations.
class Implications {
 public:
  void Add(const BoundHint& bound) {
    if (bound.kind == kProxy || bound.kind == kStable || bound.target->type != Type::Boolean())
      return;
    const Claim a = ClaimOf(bound.premise, bound.seconds);
    const Claim b = ClaimOf(bound.target, 0);
    Link(b, bound.kind == kExcludes ? Not(a) : a, bound.names[0]);
    if (bound.kind == kEquals) Link(a, b, bound.names[0]);
  }

  std::vector<std::string> FindContradiction() const {
    for (const auto& [start, unused] : links_) {
      std::map<Claim, std::vector<std::string>> reached = {{start, {}}};
      for (std::deque<Claim> open = {start}; !open.empty(); open.pop_front()) {
        const auto [begin, end] = links_.equal_range(open.front());
        for (const auto& [to, hint] : std::ranges::subrange(begin, end) | std::views::values) {
          std::vector<std::string> path = reached[open.front()];
          if (!hint.empty()) path.push_back(hint);
          if (to == Not(start) && !path.empty()) return path;
          if (reached.emplace(to, std::move(path)).second) open.push_back(to);
        }
      }
    }
    return {};
  }

 private:
  // The claim that a condition is, or is not, true within so many seconds.
  struct Claim {
    std::string meaning;
    double within = 0;
    bool holds = true;

    friend auto operator<=>(const Claim&, const Claim&) = default;
  };

  static Claim Not(Claim claim) {
    claim.holds = !claim.holds;
    return claim;
  }

  void Link(const Claim& from, const Claim& to, const std::string& hint = "") {
    links_.insert({from, {to, hint}});
    links_.insert({Not(to), {Not(from), hint}});
  }

  // Makes a claim, and adds the implications that follow from logic alone.
  Claim ClaimOf(const ExprPtr& expr, double within) {
    if (expr->IsScalar("NOT") && within == 0) return Not(ClaimOf(expr->args[0], 0));
    Claim claim{MeaningOf(expr), within};
    if (std::ranges::count(seen_, claim) != 0) return claim;
    if (within > 0) {
      const Claim here = ClaimOf(expr, 0);
      Link(here, claim);
      for (const Claim& other : seen_) {
        if (other.meaning == claim.meaning) Link(std::min(other, claim), std::max(other, claim));
      }
    }
    if (within == 0 && IsJunction(*expr)) {
      const bool is_and = expr->kind == BoundExpr::Kind::kAnd;
      for (const ExprPtr& operand : expr->args) {
        const Claim part = ClaimOf(operand, 0);
        Link(is_and ? claim : part, is_and ? part : claim);
      }
    }
    seen_.push_back(claim);
    return claim;
  }

  std::vector<Claim> seen_;
  std::multimap<Claim, std::pair<Claim, std::string>> links_;
};

void AddHints(const node::Evaluate& evaluate, HintNames& hints) {
  for (const ExprPtr& root : ExprsOf(evaluate)) {
    Walk(root, [&](const ExprPtr& expr) {
      hints.insert(expr->substitution.hints.begin(), expr->substitution.hints.end());
    });
  }
  for (const node::TemporalOp& op : evaluate.temporal_ops) AddHints(*op.subplan, hints);
}

}  // namespace

absl::StatusOr<FoundHint> FindHint(const Catalog& catalog, const Name& name) {
  std::vector<std::string> known;
  for (const Table* table : catalog.AllTables()) {
    if (const HintEntry* hint = FindNamed(table->hints, name.text)) return FoundHint{table, hint};
    for (const HintEntry& hint : table->hints) known.push_back(hint.name);
  }
  return At(UnknownName("hint", name.text, known), name.position);
}

std::string AssertionOf(const HintEntry& hint) {
  if (hint.a.empty()) return absl::StrCat(hint.b, " STABLE FOR ", hint.seconds, " SECONDS");
  return absl::StrCat(hint.a, " ", hint.kind, " ", hint.b,
                      hint.seconds > 0 ? absl::StrCat(" WITHIN ", hint.seconds, " SECONDS") : "");
}

absl::StatusOr<BoundHint> BindHint(const HintEntry& hint, const Table& table,
                                   const BindContext& bind_context) {
  const auto* kind = std::ranges::find(kHintKinds, hint.kind);
  if (kind == kHintKinds.end()) return QueryError("there is no kind of hint called ", hint.kind);
  BoundHint bound{.kind = static_cast<Hint::Kind>(kind - kHintKinds.begin()),
                  .seconds = hint.seconds,
                  .names = {hint.name}};
  ASSIGN_OR_RETURN(bound.premise,
                   BindPart(bound.kind == kStable ? hint.b : hint.a, table, bind_context));
  ASSIGN_OR_RETURN(bound.target, BindPart(hint.b, table, bind_context));
  RETURN_IF_ERROR(CheckTypes(bound, hint));
  return bound;
}

bool IsReversible(const BoundHint& bound, const HintEntry& hint) {
  return bound.premise->has_call && bound.seconds == 0 &&
         (bound.kind == kExcludes || (bound.kind == kEquals && !hint.is_explicit));
}

bool RunsBackward(const BoundHint& bound, const HintEntry& hint) {
  return IsReversible(bound, hint) && CostOf(bound.premise) >= CostOf(bound.target);
}

void AddImplied(const Table& table, const HintNames& forward_only, std::vector<BoundHint>& hints) {
  for (const BoundHint& bound : std::vector(hints)) {
    const HintEntry& hint = *FindNamed(table.hints, bound.names[0]);
    if (RunsBackward(bound, hint) && !forward_only.contains(hint.name)) {
      hints.push_back({bound.kind, bound.target, bound.premise, 0, bound.names,
                       bound.named && bound.kind == kExcludes});
    }
  }
  const std::size_t links = hints.size();
  for (std::size_t first = 0; first < hints.size(); ++first) {
    for (std::size_t second = 0; second < links && hints.size() < kMostBoundHints; ++second) {
      // Named hints apply a link at a time whatever that costs.
      if (hints[first].named && hints[second].named) continue;
      if (auto chain = Chain(hints[first], hints[second])) hints.push_back(*std::move(chain));
    }
  }
}

std::vector<std::string> FindContradiction(std::span<const BoundHint> hints) {
  Implications implications;
  for (const BoundHint& bound : hints) implications.Add(bound);
  return implications.FindContradiction();
}

std::string MeaningOf(const ExprPtr& expr) { return InOrder(expr)->id; }

bool IsNamed(const Settings& settings, std::string_view hint) {
  return HasName(settings.hints, hint);
}

HintsInPlan HintsIn(const QueryPlan& plan) {
  HintsInPlan hints;
  ForEachNode(plan, [&](const Plan& part) {
    if (const auto* evaluate = std::get_if<node::Evaluate>(&part.node))
      AddHints(*evaluate, hints.deciding);
    const auto* scan = std::get_if<node::Scan>(&part.node);
    if (!scan) return;
    for (const node::ProxyScore& proxy : scan->proxies) {
      if (!proxy.hint.empty()) hints.ordering.insert(proxy.hint);
    }
  });
  return hints;
}

}  // namespace viva
