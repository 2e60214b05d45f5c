#include "plan/hints.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>

#include "core/names.h"
#include "core/values.h"
#include "sql/location.h"
#include "sql/parser.h"

namespace viva {
namespace {

using enum Hint::Kind;

// Chains can be as many as the orders of the hints. Those left out still apply a link at a time.
constexpr std::size_t kMostRules = 256;

TermPtr InOrder(const TermPtr& root) {
  return Rewrite(root, [](const TermPtr& term) -> TermPtr {
    if (!IsJunction(*term)) return nullptr;
    Term sorted = *term;
    for (TermPtr& operand : sorted.args) operand = InOrder(operand);
    std::ranges::sort(sorted.args, {}, &Term::id);
    sorted.args.erase(std::ranges::unique(sorted.args, {}, &Term::id).begin(), sorted.args.end());
    return sorted.args.size() == 1 ? sorted.args[0] : MakeTerm(std::move(sorted));
  });
}

absl::StatusOr<TermPtr> BindPart(const std::string& sql, const Table& table,
                                 const Vocabulary& vocabulary) {
  ASSIGN_OR_RETURN(TermPtr term, BindDefinition(table, sql, vocabulary));
  if (term->has_aggregate || term->has_over_or_unnest) {
    return QueryError(
        "a hint is about single rows, so it cannot hold an aggregate, time_window, OVER or unnest");
  }
  if (term->is_constant()) return QueryError(sql, " is a constant");
  return term;
}

absl::Status CheckTypes(const Rule& rule, const HintEntry& hint) {
  const Type& a = rule.premise->type;
  const Type& b = rule.target->type;
  if (rule.kind == kStable) {
    return IsScalar(b) ? absl::OkStatus()
                       : QueryError("STABLE takes a scalar, and ", hint.b, " is ", b.ToString());
  }
  if (rule.kind == kEquals && rule.seconds == 0) {
    if (a == b && !HoldsMedia(b)) return absl::OkStatus();
    return QueryError("EQUALS takes two values of one type, not ", a.ToString(), " and ",
                      b.ToString());
  }
  const bool gates = rule.kind == kSuperset && b.kind() == Type::Kind::kList && !HoldsMedia(b);
  if (b != Type::Boolean() && !gates) {
    return QueryError(hint.b, " must be a condition", rule.kind == kSuperset ? " or a list" : "",
                      ", not ", b.ToString());
  }
  if (a == Type::Boolean() || (rule.kind == kProxy && a.is_number())) return absl::OkStatus();
  return QueryError(hint.a, " must be a condition", rule.kind == kProxy ? " or a score" : "",
                    ", not ", a.ToString());
}

double CostOf(const TermPtr& term) {
  double seconds = 0;
  for (const TermPtr& call : CallsIn({term})) seconds += call->function->cost();
  return seconds;
}

std::optional<Rule> Chain(const Rule& first, const Rule& second) {
  const auto decides = [](const Rule& rule) { return rule.kind != kProxy && rule.kind != kStable; };
  if (!decides(first) || !decides(second) ||
      std::ranges::find_first_of(first.hints, second.hints) != first.hints.end() ||
      MeaningOf(first.target) != MeaningOf(second.premise)) {
    return std::nullopt;
  }
  if (first.target->type != Type::Boolean() && first.kind != kEquals) return std::nullopt;
  // Only EQUALS ever says TRUE, and only it and SUPERSET say FALSE of a whole neighbourhood.
  if (first.kind != kEquals && second.kind == kExcludes) return std::nullopt;
  if (first.kind == kExcludes && second.seconds > 0) return std::nullopt;
  Rule chain{first.kind == kEquals ? second.kind : first.kind, first.premise, second.target,
             first.seconds + second.seconds, first.hints};
  chain.hints.insert(chain.hints.end(), second.hints.begin(), second.hints.end());
  return chain;
}

// What implies what, among conditions and their opposites.
class Implications {
 public:
  void Add(const Rule& rule) {
    if (rule.kind == kProxy || rule.kind == kStable || rule.target->type != Type::Boolean()) return;
    const Claim a = ClaimOf(rule.premise, rule.seconds);
    const Claim b = ClaimOf(rule.target, 0);
    Link(b, rule.kind == kExcludes ? Not(a) : a, rule.hints[0]);
    if (rule.kind == kEquals) Link(a, b, rule.hints[0]);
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
  // That a condition is true within so many seconds, or that it is not.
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

  // It also links what is so by logic alone.
  Claim ClaimOf(const TermPtr& term, double within) {
    if (term->IsScalar("NOT") && within == 0) return Not(ClaimOf(term->args[0], 0));
    Claim claim{MeaningOf(term), within};
    if (std::ranges::count(seen_, claim) != 0) return claim;
    if (within > 0) {
      const Claim here = ClaimOf(term, 0);
      Link(here, claim);
      for (const Claim& other : seen_) {
        if (other.meaning == claim.meaning) Link(std::min(other, claim), std::max(other, claim));
      }
    }
    for (const TermPtr& operand : within == 0 && IsJunction(*term) ? term->args : Terms()) {
      const Claim part = ClaimOf(operand, 0);
      term->kind == Term::Kind::kAnd ? Link(claim, part) : Link(part, claim);
    }
    seen_.push_back(claim);
    return claim;
  }

  std::vector<Claim> seen_;
  std::multimap<Claim, std::pair<Claim, std::string>> links_;
};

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

absl::StatusOr<Rule> BindHint(const HintEntry& hint, const Table& table,
                              const Vocabulary& vocabulary) {
  const auto* kind = std::ranges::find(kHintKinds, hint.kind);
  if (kind == kHintKinds.end()) return QueryError("there is no kind of hint called ", hint.kind);
  Rule rule{.kind = static_cast<Hint::Kind>(kind - kHintKinds.begin()),
            .seconds = hint.seconds,
            .hints = {hint.name}};
  ASSIGN_OR_RETURN(rule.premise,
                   BindPart(rule.kind == kStable ? hint.b : hint.a, table, vocabulary));
  ASSIGN_OR_RETURN(rule.target, BindPart(hint.b, table, vocabulary));
  RETURN_IF_ERROR(CheckTypes(rule, hint));
  return rule;
}

bool IsReversible(const Rule& rule, const HintEntry& hint) {
  return rule.premise->has_call && rule.seconds == 0 &&
         (rule.kind == kExcludes || (rule.kind == kEquals && !hint.is_explicit));
}

bool RunsBackward(const Rule& rule, const HintEntry& hint) {
  return IsReversible(rule, hint) && CostOf(rule.premise) >= CostOf(rule.target);
}

void AddImplied(const Table& table, const HintNames& forward_only, std::vector<Rule>& rules) {
  for (const Rule& rule : std::vector(rules)) {
    const HintEntry& hint = *FindNamed(table.hints, rule.hints[0]);
    if (RunsBackward(rule, hint) && !forward_only.contains(hint.name)) {
      rules.push_back({rule.kind, rule.target, rule.premise, 0, rule.hints,
                       rule.named && rule.kind == kExcludes});
    }
  }
  const std::size_t links = rules.size();
  for (std::size_t first = 0; first < rules.size(); ++first) {
    for (std::size_t second = 0; second < links && rules.size() < kMostRules; ++second) {
      // Named hints apply a link at a time whatever that costs.
      if (rules[first].named && rules[second].named) continue;
      if (auto chain = Chain(rules[first], rules[second])) rules.push_back(*std::move(chain));
    }
  }
}

std::vector<std::string> FindContradiction(std::span<const Rule> rules) {
  Implications implications;
  for (const Rule& rule : rules) implications.Add(rule);
  return implications.FindContradiction();
}

std::string MeaningOf(const TermPtr& term) { return InOrder(term)->id; }

}  // namespace viva
