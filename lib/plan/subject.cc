#include "plan/subject.h"

#include <algorithm>

#include "core/images.h"

namespace viva {
namespace {

void AddTexts(const TermPtr& root, std::set<std::string>& texts) {
  Walk(root, [&](const TermPtr& term) {
    if (term->is_constant() && term->type == Type::Text()) texts.emplace(term->constant.Text(0));
    if (term->body) AddTexts(term->body, texts);
  });
}

// A part that the table alone does not give, such as one of a join, is looked into.
void Examine(const Expr& expr, const Table& table, const Vocabulary& vocabulary, Subject& subject) {
  const absl::StatusOr<TermPtr> bound = BindOn(table, expr, vocabulary);
  if (!bound.ok()) {
    for (const Expr& part : NodeOf(expr).args) Examine(part, table, vocabulary, subject);
    return;
  }
  AddTexts(*bound, subject.texts);
  Rewrite(*bound, [&](const TermPtr& term) -> TermPtr {
    if (term->type != Type::Detections() || term->has_aggregate || term->has_over_or_unnest)
      return nullptr;
    if (term->has_call && FitsTheFrame(term)) Intern(subject.detections, term);
    return term;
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

Subject SubjectOf(const QueryNode& query, const Table& table, const Vocabulary& vocabulary) {
  for (const std::vector<Expr>& clause : {query.select, TestsOf(query)}) {
    Subject subject;
    for (const Expr& expr : clause) Examine(expr, table, vocabulary, subject);
    if (!subject.detections.empty()) return subject;
  }
  for (const SourceNode& source : query.from) {
    for (const auto& inner : source.subqueries) {
      Subject subject = SubjectOf(*inner, table, vocabulary);
      if (!subject.detections.empty()) return subject;
    }
  }
  return {};
}

bool FitsTheFrame(const TermPtr& detections) {
  return std::ranges::all_of(CallsIn({detections}), [](const TermPtr& call) {
    const std::optional<std::string_view> edits = FixedEdits(*call);
    return IsForEachEdit(*call) || (edits && FitsTheFrame(*edits));
  });
}

bool FitsTheFrame(std::string_view edits) {
  return !absl::StrContains(edits, "crop") && !absl::StrContains(edits, "rotate");
}

}  // namespace viva
