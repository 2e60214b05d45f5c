#include "plan/joins.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/status.h"
#include "plan/steps.h"

namespace viva {
namespace {

bool KeepsUnmatched(JoinKind kind) {
  return kind == JoinKind::kLeft || kind == JoinKind::kAsOfLeft;
}
bool IsAsOf(JoinKind kind) { return kind == JoinKind::kAsOf || kind == JoinKind::kAsOfLeft; }

Terms TakeIf(Terms& terms, const auto& test) {
  const auto taken = std::ranges::stable_partition(terms, std::not_fn(test));
  Terms result(taken.begin(), taken.end());
  terms.erase(taken.begin(), taken.end());
  return result;
}

std::int64_t GuessRows(const Plan& plan) {
  std::int64_t rows = 0;
  if (const auto* scan = std::get_if<step::Scan>(&plan.step)) {
    for (const Video& video : scan->table->videos) rows += video.segment.frames;
  } else if (const auto* read = std::get_if<step::Read>(&plan.step)) {
    for (const RowChunk& chunk : read->table->chunks) rows += chunk.size;
  }
  for (const Plan& input : plan.inputs) rows += GuessRows(input);
  const bool shrinks = std::holds_alternative<step::Aggregate>(plan.step) ||
                       std::holds_alternative<step::MergeWindows>(plan.step);
  return shrinks ? rows / 100 : rows;
}

}  // namespace

absl::Status Joins::Add(Scope::Source source, Plan rows, const Lineage& lineage, JoinKind kind) {
  if (members_.size() == kMaxSources)
    return QueryError("FROM has too many tables; the limit is ", kMaxSources);
  if (!source.name.empty() && scope_.FindSource(source.name)) {
    return QueryError("FROM has two tables called ", source.name, "; give one an alias");
  }
  source.begin = scope_.columns.size();
  source.end = source.begin + rows.columns.size();
  source.in_scan_order &= kind == JoinKind::kInner;
  source.has_presence = KeepsUnmatched(kind) && source.table && !source.table->columns.empty();
  if (source.has_presence) {
    Terms outputs = ColumnsOf(rows);
    outputs.push_back(ConstantTerm(Type::Boolean(), true));
    ASSIGN_OR_RETURN(rows, ThenEvaluate(std::move(rows), nullptr, outputs));
  }
  std::ranges::copy(ColumnsOf(rows, source.begin), std::back_inserter(scope_.columns));
  std::vector<std::size_t> slots(rows.columns.size());
  std::iota(slots.begin(), slots.end(), source.begin);
  scope_.lineage.Add(lineage, slots);
  for (const auto& [slot, labels] : lineage.labels)
    scope_.columns[slots[slot]] = WithLabels(scope_.columns[slots[slot]], labels);
  scope_.sources.push_back(std::move(source));
  members_.push_back({std::move(rows), kind});
  return absl::OkStatus();
}

absl::Status Joins::AddUnnest(std::string name, const std::string& column, const TermPtr& list) {
  RETURN_IF_ERROR(Add({std::move(name)}, {.columns = {{column, list->type.element()}}},
                      {.labels = {{0, LabelsOf(*list)}}}, JoinKind::kInner));
  members_.back().list = list;
  return absl::OkStatus();
}

absl::Status Joins::On(const Terms& condition, std::vector<std::string> merged) {
  const std::size_t last = members_.size() - 1;
  Member& member = members_[last];
  scope_.sources[last].merged = std::move(merged);
  if (member.kind == JoinKind::kInner) {
    std::ranges::copy(condition, std::back_inserter(conjuncts_));
    return absl::OkStatus();
  }
  member.on = condition;
  MakeSide(last, member.on);
  if (member.kind != JoinKind::kSemi && member.kind != JoinKind::kAnti) return absl::OkStatus();

  scope_.sources[last].hidden = true;
  ASSIGN_OR_RETURN(TermPtr test, lookups_.Exists(member.side, Toward(last, member.on)));
  if (member.kind == JoinKind::kAnti) {
    ASSIGN_OR_RETURN(test, vocabulary_.Apply({"NOT", {test}}));
  }
  std::ranges::copy(Conjuncts(test), std::back_inserter(conjuncts_));
  return absl::OkStatus();
}

absl::StatusOr<Plan> Joins::Finish(Terms& where) {
  if (members_.empty()) return Plan{step::Values{{.size = 1}}};
  std::ranges::move(std::exchange(where, {}), std::back_inserter(conjuncts_));
  const Terms all_conjuncts = conjuncts_;
  const std::size_t driver = ChooseDriver();
  Set pending;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    pending[i] = i != driver && !scope_.sources[i].hidden;
    if (pending[i] && IsInner(i)) MakeSide(i, conjuncts_);
  }

  rows_ = members_[driver].rows;
  joined_.set(driver);
  columns_ = scope_.columns;
  for (TermPtr& column : columns_) column = ConstantTerm(column->type, {});
  std::ranges::copy(ColumnsOf(rows_), &columns_[scope_.sources[driver].begin]);

  // Testing the driver's rows first spares its videos and its models, whatever the order of joins.
  for (std::size_t i = 0; (scope_.Scanned() || HasCalls(rows_)) && i < members_.size(); ++i) {
    if (!pending[i] || members_[i].list || KeepsUnmatched(members_[i].kind)) continue;
    ASSIGN_OR_RETURN(const TermPtr guard,
                     lookups_.MayExist(members_[i].side, Toward(i, Between(i, joined_))));
    conjuncts_.push_back(guard);
  }
  while ((pending & ~joined_).any()) {
    const std::size_t next = ChooseNext();
    RETURN_IF_ERROR(members_[next].list ? Unnest(next) : Join(next));
    joined_.set(next);
  }
  for (const auto& [side, condition] : correlations_)
    RETURN_IF_ERROR(Narrow(side, condition, all_conjuncts));

  where = std::move(conjuncts_);
  if (members_.size() == 1) return std::move(rows_);
  return ThenEvaluate(std::move(rows_), nullptr, columns_);
}

bool Joins::IsInner(std::size_t member) const {
  return members_[member].kind == JoinKind::kInner && !members_[member].list;
}

Joins::Set Joins::ReadBy(const TermPtr& term) const {
  Set read;
  Walk(term, [&](const TermPtr& part) {
    if (part->kind != Term::Kind::kInput) return;
    read.set(std::ranges::upper_bound(scope_.sources, part->slot, {}, &Scope::Source::begin) -
             scope_.sources.begin() - 1);
  });
  return read;
}

Terms Joins::Toward(std::size_t member, const Terms& terms) const {
  const std::size_t begin = scope_.sources[member].begin;
  const auto move = [&](std::size_t slot) {
    return slot - begin < members_[member].rows.columns.size() ? slot - begin : slot + kOuterSlot;
  };
  Terms moved;
  for (const TermPtr& term : terms) moved.push_back(MoveSlots(term, move));
  return moved;
}

Terms Joins::Between(std::size_t member, Set others) const {
  Terms found = IsInner(member) ? conjuncts_ : members_[member].on;
  std::erase_if(found, [&](const TermPtr& conjunct) {
    const Set read = ReadBy(conjunct);
    if ((read & ~others).reset(member).any()) return true;
    return IsInner(member) && (!read[member] || HasCallOnBoth(Toward(member, {conjunct})[0]));
  });
  return found;
}

std::size_t Joins::ChooseDriver() const {
  if (scope_.Scanned()) return scope_.Scanned() - scope_.sources.data();
  std::size_t largest = 0;
  for (std::size_t i = 1; i < members_.size(); ++i) {
    if (IsInner(i) && GuessRows(members_[i].rows) > GuessRows(members_[largest].rows)) largest = i;
  }
  return largest;
}

// Of those that can come next: one that multiplies no rows needlessly, and then a cheap one.
std::size_t Joins::ChooseNext() const {
  std::vector<std::tuple<bool, bool, bool, std::size_t>> ranks;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (joined_[i] || scope_.sources[i].hidden) continue;
    const Member& member = members_[i];
    Terms ties = member.list ? Terms{member.list} : member.on;
    if (IsInner(i))
      std::ranges::copy_if(conjuncts_, std::back_inserter(ties),
                           [&](const TermPtr& conjunct) { return ReadBy(conjunct).test(i); });
    const std::size_t later = std::erase_if(
        ties, [&](const TermPtr& tie) { return (ReadBy(tie) & ~joined_).reset(i).any(); });
    if (later == 0 || IsInner(i))
      ranks.emplace_back(ties.empty(), later > 0, std::ranges::any_of(ties, &Term::costly), i);
  }
  return std::get<3>(std::ranges::min(ranks));
}

// The side takes over the conjuncts that read it alone.
void Joins::MakeSide(std::size_t member, Terms& conjuncts) {
  const Terms own = TakeIf(
      conjuncts, [&](const TermPtr& conjunct) { return ReadBy(conjunct) == Set().set(member); });
  const Plan& rows = members_[member].rows;
  const bool shows_columns =
      members_[member].kind != JoinKind::kSemi && members_[member].kind != JoinKind::kAnti;
  members_[member].side = lookups_.AddSide(scope_.sources[member].name, rows, Toward(member, own),
                                           shows_columns ? ColumnsOf(rows) : Terms());
  Correlate(members_[member].side, Toward(member, Between(member, ~Set())));
}

// Keeps a side that runs functions to the rows that some row of each cheap source could match.
absl::Status Joins::Narrow(std::size_t side, const Terms& condition, const Terms& where) {
  for (std::size_t i = 0; lookups_.IsCostly(side) && i < members_.size(); ++i) {
    if (!IsInner(i) || HasCalls(members_[i].rows)) continue;
    const std::size_t begin = kOuterSlot + scope_.sources[i].begin;
    const std::size_t end = kOuterSlot + scope_.sources[i].end;
    const auto is_foreign = [&](const Term& term) {
      return term.has_aggregate || term.has_over_or_unnest ||
             (term.kind == Term::Kind::kInput && term.slot >= kOuterSlot &&
              (term.slot < begin || term.slot >= end));
    };
    Terms reversed;
    for (const TermPtr& conjunct : condition) {
      if (!ReadsOuter(conjunct) || !IsCheapToAsk(conjunct) || HasLookup(conjunct) ||
          Contains(conjunct, is_foreign))
        continue;
      reversed.push_back(MoveSlots(conjunct, [&](std::size_t slot) {
        return slot < kOuterSlot ? slot + kOuterSlot : slot - begin;
      }));
    }
    if (reversed.empty()) continue;
    Terms own = where;
    std::erase_if(own, [&](const TermPtr& conjunct) {
      return conjunct->costly || HasLookup(conjunct) || ReadBy(conjunct) != Set().set(i);
    });
    const std::size_t cheap =
        lookups_.AddSide(scope_.sources[i].name, members_[i].rows, Toward(i, own));
    ASSIGN_OR_RETURN(const TermPtr test, lookups_.Exists(cheap, reversed));
    for (const TermPtr& conjunct : Conjuncts(test)) lookups_.Restrict(side, conjunct);
  }
  return absl::OkStatus();
}

absl::Status Joins::Prepare(Terms& terms) {
  // Costly conjuncts wait for the cheap joins, unless frames are decoded here anyway.
  const bool costly = std::ranges::any_of(terms, &Term::costly);
  Terms filter;
  for (const TermPtr& conjunct : TakeIf(conjuncts_, [&](const TermPtr& term) {
         return (ReadBy(term) & ~joined_).none() && (costly || !term->costly);
       })) {
    Intern(filter, Substitute(conjunct, columns_));
  }
  Terms outputs;
  for (TermPtr& term : terms) term = Substitute(term, columns_);
  for (TermPtr& column : columns_) {
    if (!column->is_constant()) column = Carry(outputs, column);
  }
  for (TermPtr& term : terms) term = Carry(outputs, term);
  ASSIGN_OR_RETURN(rows_, ThenEvaluate(std::move(rows_), Conjunction(std::move(filter)), outputs));
  return absl::OkStatus();
}

absl::Status Joins::Join(std::size_t member) {
  const Member& other = members_[member];
  const Terms used = Between(member, joined_);
  if (IsInner(member))
    std::erase_if(conjuncts_,
                  [&](const TermPtr& conjunct) { return std::ranges::count(used, conjunct) != 0; });
  const Terms condition = Toward(member, used);
  ASSIGN_OR_RETURN(Lookups::Probe probe, lookups_.Match(other.side, condition, IsAsOf(other.kind)));
  step::Join join{.lookup = probe.lookup, .keeps_unmatched = KeepsUnmatched(other.kind)};
  if (std::ranges::any_of(probe.arguments, &Term::costly)) {
    ASSIGN_OR_RETURN(const TermPtr guard, lookups_.MayExist(other.side, condition));
    if (!join.keeps_unmatched) conjuncts_.push_back(guard);
    for (TermPtr& argument : probe.arguments) {
      if (join.keeps_unmatched && argument->costly) argument = OnlyIf(guard, argument);
    }
  }
  RETURN_IF_ERROR(Prepare(probe.arguments));
  for (const TermPtr& argument : probe.arguments) join.arguments.push_back(argument->slot);
  std::ranges::copy(ColumnsOf(other.rows, rows_.columns.size()),
                    &columns_[scope_.sources[member].begin]);
  rows_ = Then(std::move(rows_), std::move(join));
  std::ranges::copy(other.rows.columns, std::back_inserter(rows_.columns));
  return absl::OkStatus();
}

absl::Status Joins::Unnest(std::size_t member) {
  Terms list = {members_[member].list};
  RETURN_IF_ERROR(Prepare(list));
  ASSIGN_OR_RETURN(const TermPtr elements, vocabulary_.Apply({"FROM UNNEST", list}));
  const Field& column = members_[member].rows.columns[0];
  columns_[scope_.sources[member].begin] = InputTerm(rows_.columns.size(), column);
  rows_ = Then(std::move(rows_), step::Unnest{{elements}});
  rows_.columns.push_back(column);
  return absl::OkStatus();
}

}  // namespace viva
