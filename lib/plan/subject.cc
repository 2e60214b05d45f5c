#include "plan/subject.h"

#include <algorithm>

#include "core/images.h"

namespace viva {
namespace {

void AddTexts(const ExprPtr& root, std::set<std::string>& texts) {
  Walk(root, [&](const ExprPtr& part) {
    if (part->is_constant() && part->type == Type::Text()) texts.emplace(part->constant.Text(0));
    if (part->body) AddTexts(part->body, texts);
  });
}

// Adds the expression's detections to `subject`. If it does not bind on the table alone, as in a
// join, its arguments are examined instead.
void Examine(const Expr& expr, const Table& table, const BindContext& bind_context,
             Subject& subject) {
  const absl::StatusOr<ExprPtr> bound = BindOn(table, expr, bind_context);
  if (!bound.ok()) {
    for (const Expr& part : NodeOf(expr).args) Examine(part, table, bind_context, subject);
    return;
  }
  AddTexts(*bound, subject.texts);
  Rewrite(*bound, [&](const ExprPtr& part) -> ExprPtr {
    if (part->type != Type::Detections() || !part->is_per_row()) return nullptr;
    if (part->has_call && FitsTheFrame(part)) Intern(subject.detections, part);
    return part;
  });
}

std::vector<Expr> TestsOf(const QueryNode& query) {
  std::vector<Expr> tests = query.order_by;
  if (query.where) tests.push_back(*query.where);
  if (query.having) tests.push_back(*query.having);
  for (const SourceNode& source : query.from) {
    if (source.on) tests.push_back(*source.on);
    if (source.kind == SourceNode::Kind::kUnnest) tests.push_back(source.rows[0][0]);
  }
  return tests;
}

}  // namespace

Subject SubjectOf(const QueryNode& query, const Table& table, const BindContext& bind_context) {
  for (const std::vector<Expr>& clause : {query.select, TestsOf(query)}) {
    Subject subject;
    for (const Expr& expr : clause) Examine(expr, table, bind_context, subject);
    if (!subject.detections.empty()) return subject;
  }
  for (const SourceNode& source : query.from) {
    for (const auto& inner : source.subqueries) {
      Subject subject = SubjectOf(*inner, table, bind_context);
      if (!subject.detections.empty()) return subject;
    }
  }
  return {};
}

bool FitsTheFrame(const ExprPtr& detections) {
  return std::ranges::all_of(CallsIn({detections}), [](const ExprPtr& call) {
    const std::optional<std::string_view> edits = FixedEdits(*call);
    return IsForEachEdit(*call) || (edits && FitsTheFrame(*edits));
  });
}

bool FitsTheFrame(std::string_view edits) {
  return !absl::StrContains(edits, "crop") && !absl::StrContains(edits, "rotate");
}

}  // namespace viva
