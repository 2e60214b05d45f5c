#include "plan/joins.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/status.h"
#include "plan/capture_columns.h"
#include "plan/nodes.h"

namespace viva {
namespace {

bool KeepsUnmatched(JoinKind kind) {
  return kind == JoinKind::kLeft || kind == JoinKind::kAsOfLeft;
}
bool IsAsOf(JoinKind kind) { return kind == JoinKind::kAsOf || kind == JoinKind::kAsOfLeft; }

std::int64_t GuessRows(const Plan& plan) {
  std::int64_t rows = 0;
  if (const auto* scan = std::get_if<node::Scan>(&plan.node)) {
    for (const Video& video : scan->table->videos) rows += video.segment.frames;
  } else if (const auto* read = std::get_if<node::Read>(&plan.node)) {
    for (const RowChunk& chunk : read->table->chunks) rows += chunk.size;
  }
  for (const Plan& input : plan.inputs) rows += GuessRows(input);
  const bool shrinks = plan.Is<node::Aggregate, node::MergeWindows>();
  return shrinks ? rows / 100 : rows;
}

// Where videos(t) and another source both have a column such as `latitude`, the bare name and `*`
// stand for the other's; see capture_columns.h.
void YieldCaptureColumns(const auto& members, Scope& scope) {
  const auto capture_columns = [&](std::size_t i) {
    const auto* values = std::get_if<node::Values>(&members[i].rows.node);
    return values && values->table ? CaptureColumns(*values->table) : std::vector<Field>();
  };
  for (std::size_t i = 0; i < members.size(); ++i) {
    for (const Field& column : capture_columns(i)) {
      for (std::size_t other = 0; other < members.size(); ++other) {
        const std::vector<Field> own = capture_columns(other);
        if (scope.Has(scope.sources[other], column.name) && !FindNamed(own, column.name) &&
            !HasName(scope.sources[other].merged, column.name) &&
            !HasName(scope.sources[i].merged, column.name))
          scope.sources[i].merged.push_back(column.name);
      }
    }
  }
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
    ExprList outputs = ColumnsOf(rows);
    outputs.push_back(ConstantExpr(Type::Boolean(), true));
    ASSIGN_OR_RETURN(rows, ThenEvaluate(std::move(rows), nullptr, outputs));
  }
  AppendAll(scope_.columns, ColumnsOf(rows, source.begin));
  std::vector<std::size_t> slots(rows.columns.size());
  std::iota(slots.begin(), slots.end(), source.begin);
  scope_.lineage.Add(lineage, slots);
  for (const auto& [slot, labels] : lineage.labels)
    scope_.columns[slots[slot]] = WithLabels(scope_.columns[slots[slot]], labels);
  scope_.sources.push_back(std::move(source));
  members_.push_back({std::move(rows), kind});
  YieldCaptureColumns(members_, scope_);
  return absl::OkStatus();
}

absl::Status Joins::AddUnnest(std::string name, const std::string& column, const ExprPtr& list) {
  RETURN_IF_ERROR(Add({std::move(name)}, {.columns = {{column, list->type.element()}}},
                      {.labels = {{0, LabelsOf(*list)}}}, JoinKind::kInner));
  members_.back().list = list;
  return absl::OkStatus();
}

absl::Status Joins::On(const ExprList& condition, std::vector<std::string> merged) {
  const std::size_t last = members_.size() - 1;
  Member& member = members_[last];
  scope_.sources[last].merged = std::move(merged);
  YieldCaptureColumns(members_, scope_);
  if (member.kind == JoinKind::kInner) {
    AppendAll(conjuncts_, condition);
    return absl::OkStatus();
  }
  member.on = condition;
  MakeBuildSide(last, member.on);
  if (member.kind != JoinKind::kSemi && member.kind != JoinKind::kAnti) return absl::OkStatus();

  scope_.sources[last].hidden = true;
  ASSIGN_OR_RETURN(ExprPtr test, join_probes_.Exists(member.side, OnBuildSide(last, member.on)));
  if (member.kind == JoinKind::kAnti) {
    ASSIGN_OR_RETURN(test, bind_context_.Apply({"NOT", {test}}));
  }
  AppendAll(conjuncts_, Conjuncts(test));
  return absl::OkStatus();
}

absl::StatusOr<Plan> Joins::Finish(ExprList& where) {
  if (members_.empty()) return Plan{node::Values{{.size = 1}}};
  AppendAll(conjuncts_, std::exchange(where, {}));
  const ExprList all_conjuncts = conjuncts_;
  const std::size_t driver = ChooseDriver();
  Set pending;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    pending[i] = i != driver && !scope_.sources[i].hidden;
    if (pending[i] && IsInner(i)) MakeBuildSide(i, conjuncts_);
  }

  rows_ = members_[driver].rows;
  joined_.set(driver);
  columns_ = scope_.columns;
  for (ExprPtr& column : columns_) column = ConstantExpr(column->type, {});
  std::ranges::copy(ColumnsOf(rows_), &columns_[scope_.sources[driver].begin]);

  // Testing the driver's rows first spares its videos and its models, whatever the order of joins.
  for (std::size_t i = 0; (scope_.Scanned() || HasCalls(rows_)) && i < members_.size(); ++i) {
    if (!pending[i] || members_[i].list || KeepsUnmatched(members_[i].kind)) continue;
    ASSIGN_OR_RETURN(
        const ExprPtr guard,
        join_probes_.MayExist(members_[i].side, OnBuildSide(i, JoinCondition(i, joined_))));
    conjuncts_.push_back(guard);
  }
  while ((pending & ~joined_).any()) {
    const std::size_t next = ChooseNext();
    RETURN_IF_ERROR(members_[next].list ? Unnest(next) : Join(next));
    joined_.set(next);
  }
  for (const auto& [side, condition] : correlations_)
    RETURN_IF_ERROR(ReduceBuildSide(side, condition, all_conjuncts));

  where = std::move(conjuncts_);
  if (members_.size() == 1) return std::move(rows_);
  return ThenEvaluate(std::move(rows_), nullptr, columns_);
}

bool Joins::IsInner(std::size_t member) const {
  return members_[member].kind == JoinKind::kInner && !members_[member].list;
}

Joins::Set Joins::ReadBy(const ExprPtr& expr) const {
  Set read;
  Walk(expr, [&](const ExprPtr& part) {
    if (!part->is_input()) return;
    read.set(std::ranges::upper_bound(scope_.sources, part->slot, {}, &Scope::Source::begin) -
             scope_.sources.begin() - 1);
  });
  return read;
}

ExprList Joins::OnBuildSide(std::size_t member, const ExprList& exprs) const {
  const std::size_t begin = scope_.sources[member].begin;
  const auto move = [&](std::size_t slot) {
    return slot - begin < members_[member].rows.columns.size() ? slot - begin : slot + kOuterSlot;
  };
  ExprList moved;
  for (const ExprPtr& expr : exprs) moved.push_back(MoveSlots(expr, move));
  return moved;
}

ExprList Joins::JoinCondition(std::size_t member, Set others) const {
  ExprList found = IsInner(member) ? conjuncts_ : members_[member].on;
  std::erase_if(found, [&](const ExprPtr& conjunct) {
    const Set read = ReadBy(conjunct);
    if ((read & ~others).reset(member).any()) return true;
    return IsInner(member) && (!read[member] || HasCallOnBoth(OnBuildSide(member, {conjunct})[0]));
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

// Chooses the next member to join: first one that makes no cross product, and then a cheap one.
std::size_t Joins::ChooseNext() const {
  std::vector<std::tuple<bool, bool, bool, std::size_t>> ranks;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (joined_[i] || scope_.sources[i].hidden) continue;
    const Member& member = members_[i];
    ExprList ties = member.list ? ExprList{member.list} : member.on;
    if (IsInner(i))
      std::ranges::copy_if(conjuncts_, std::back_inserter(ties),
                           [&](const ExprPtr& conjunct) { return ReadBy(conjunct).test(i); });
    const std::size_t later = std::erase_if(
        ties, [&](const ExprPtr& tie) { return (ReadBy(tie) & ~joined_).reset(i).any(); });
    if (later == 0 || IsInner(i))
      ranks.emplace_back(ties.empty(), later > 0, std::ranges::any_of(ties, &BoundExpr::costly), i);
  }
  return std::get<3>(std::ranges::min(ranks));
}

// Makes the member a build side, which takes over the conjuncts that read it alone.
void Joins::MakeBuildSide(std::size_t member, ExprList& conjuncts) {
  const ExprList own = TakeIf(
      conjuncts, [&](const ExprPtr& conjunct) { return ReadBy(conjunct) == Set().set(member); });
  const Plan& rows = members_[member].rows;
  const bool shows_columns =
      members_[member].kind != JoinKind::kSemi && members_[member].kind != JoinKind::kAnti;
  members_[member].side =
      join_probes_.AddBuildSide(scope_.sources[member].name, rows, OnBuildSide(member, own),
                                shows_columns ? ColumnsOf(rows) : ExprList());
  Correlate(members_[member].side, OnBuildSide(member, JoinCondition(member, ~Set())));
}

// Semi-join reduction: filters a build side that runs functions down to the rows that some row of
// each cheap source could match.
absl::Status Joins::ReduceBuildSide(std::size_t side, const ExprList& condition,
                                    const ExprList& where) {
  for (std::size_t i = 0; join_probes_.IsCostly(side) && i < members_.size(); ++i) {
    if (!IsInner(i) || HasCalls(members_[i].rows)) continue;
    const std::size_t begin = kOuterSlot + scope_.sources[i].begin;
    const std::size_t end = kOuterSlot + scope_.sources[i].end;
    const auto is_foreign = [&](const BoundExpr& expr) {
      return !expr.is_per_row() || (expr.is_input() && expr.slot >= kOuterSlot &&
                                    (expr.slot < begin || expr.slot >= end));
    };
    ExprList reversed;
    for (const ExprPtr& conjunct : condition) {
      if (!ReadsOuter(conjunct) || !IsCheapToProbe(conjunct) || HasJoinProbe(conjunct) ||
          Contains(conjunct, is_foreign))
        continue;
      reversed.push_back(MoveSlots(conjunct, [&](std::size_t slot) {
        return slot < kOuterSlot ? slot + kOuterSlot : slot - begin;
      }));
    }
    if (reversed.empty()) continue;
    ExprList own = where;
    std::erase_if(own, [&](const ExprPtr& conjunct) {
      return conjunct->costly || HasJoinProbe(conjunct) || ReadBy(conjunct) != Set().set(i);
    });
    const std::size_t cheap =
        join_probes_.AddBuildSide(scope_.sources[i].name, members_[i].rows, OnBuildSide(i, own));
    ASSIGN_OR_RETURN(const ExprPtr test, join_probes_.Exists(cheap, reversed));
    for (const ExprPtr& conjunct : Conjuncts(test)) join_probes_.Restrict(side, conjunct);
  }
  return absl::OkStatus();
}

absl::Status Joins::FilterAndProject(ExprList& exprs) {
  // Costly conjuncts wait for the cheap joins, unless frames are decoded here anyway.
  const bool costly = std::ranges::any_of(exprs, &BoundExpr::costly);
  ExprList filter;
  for (const ExprPtr& conjunct : TakeIf(conjuncts_, [&](const ExprPtr& expr) {
         return (ReadBy(expr) & ~joined_).none() && (costly || !expr->costly);
       })) {
    Intern(filter, Substitute(conjunct, columns_));
  }
  ExprList outputs;
  for (ExprPtr& expr : exprs) expr = Substitute(expr, columns_);
  for (ExprPtr& column : columns_) {
    if (!column->is_constant()) column = Carry(outputs, column);
  }
  for (ExprPtr& expr : exprs) expr = Carry(outputs, expr);
  ASSIGN_OR_RETURN(rows_, ThenEvaluate(std::move(rows_), Conjunction(std::move(filter)), outputs));
  return absl::OkStatus();
}

absl::Status Joins::Join(std::size_t member) {
  const Member& other = members_[member];
  const ExprList used = JoinCondition(member, joined_);
  if (IsInner(member))
    std::erase_if(conjuncts_,
                  [&](const ExprPtr& conjunct) { return std::ranges::count(used, conjunct) != 0; });
  const ExprList condition = OnBuildSide(member, used);
  ASSIGN_OR_RETURN(JoinProbes::Probe probe,
                   join_probes_.Match(other.side, condition, IsAsOf(other.kind)));
  node::Join join{.join_probe = probe.join_probe, .keeps_unmatched = KeepsUnmatched(other.kind)};
  if (std::ranges::any_of(probe.arguments, &BoundExpr::costly)) {
    ASSIGN_OR_RETURN(const ExprPtr guard, join_probes_.MayExist(other.side, condition));
    if (!join.keeps_unmatched) conjuncts_.push_back(guard);
    for (ExprPtr& argument : probe.arguments) {
      if (join.keeps_unmatched && argument->costly) argument = OnlyIf(guard, argument);
    }
  }
  RETURN_IF_ERROR(FilterAndProject(probe.arguments));
  for (const ExprPtr& argument : probe.arguments) join.arguments.push_back(argument->slot);
  std::ranges::copy(ColumnsOf(other.rows, rows_.columns.size()),
                    &columns_[scope_.sources[member].begin]);
  rows_ = Then(std::move(rows_), std::move(join));
  AppendAll(rows_.columns, other.rows.columns);
  return absl::OkStatus();
}

absl::Status Joins::Unnest(std::size_t member) {
  ExprList list = {members_[member].list};
  RETURN_IF_ERROR(FilterAndProject(list));
  ASSIGN_OR_RETURN(const ExprPtr elements, bind_context_.Apply({"FROM UNNEST", list}));
  const Field& column = members_[member].rows.columns[0];
  columns_[scope_.sources[member].begin] = InputExpr(rows_.columns.size(), column);
  rows_ = Then(std::move(rows_), node::Unnest{{elements}});
  rows_.columns.push_back(column);
  return absl::OkStatus();
}

}  // namespace viva
