#include "database/clues.h"

#include <algorithm>
#include <set>

#include "functions/calls.h"
#include "functions/signals.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

// Each takes a pass over the cache, and memory for every row.
constexpr std::size_t kMostClues = 8;
constexpr std::size_t kMostOlderVersions = 2;

class ClueFinder {
 public:
  ClueFinder(const SampledScan& found, ResultCache& cache) : scan_(*found.scan), cache_(cache) {
    for (const TermPtr& root : TermsOf(*found.evaluate))
      Walk(root, [&](const TermPtr& term) { seen_.insert(term->id); });
    if (found.evaluate->filter && found.evaluate->filter->has_call)
      targets_.push_back(IsTrue(found.evaluate->filter));
    std::ranges::copy_if(found.evaluate->outputs, std::back_inserter(targets_),
                         [](const TermPtr& output) { return output && output->has_call; });
    std::erase_if(targets_, [&](const TermPtr& target) {
      return ReadsSlotsFrom(target, FrameColumns(*scan_.table).size());
    });
  }

  void AddOlderVersions() {
    for (const TermPtr& target : targets_) {
      for (const TermPtr& call : CallsIn({target})) {
        for (const std::string& version :
             cache_.OtherVersions(CallKey(*call), kMostOlderVersions)) {
          Term older = *call;
          Signature signature = call->function->signature();
          signature.version = version;
          older.function = MakeAbsentFunction(std::move(signature));
          Add("another version of " + call->name, Rewrite(target, [&](const TermPtr& part) {
                return part->id == call->id ? MakeTerm(older) : nullptr;
              }));
        }
      }
    }
  }

  void Add(const std::string& name, const TermPtr& term) {
    const Type& type = term->type;
    if (type != Type::Boolean() && !type.is_number() && type != Type::Vector()) return;
    const auto is_cached = [&](const TermPtr& call) { return cache_.Knows(CallKey(*call)); };
    const Terms calls = CallsIn({term});
    // What the query computes itself is known just where its outcome is.
    const auto is_own = [&](const TermPtr& call) { return seen_.contains(call->id); };
    if (term->is_constant() || scan_.clues.size() >= kMostClues ||
        !std::ranges::all_of(calls, is_cached) ||
        (!calls.empty() && std::ranges::all_of(calls, is_own)) || !added_.insert(term->id).second ||
        seen_.contains(term->id)) {
      return;
    }
    scan_.clues.push_back(
        {name, std::make_shared<step::Evaluate>(Standalone({.outputs = {term}}, kFrameSlot))});
  }

 private:
  step::Scan& scan_;
  ResultCache& cache_;
  Terms targets_;
  std::set<std::string> seen_;  // The ids of the step's terms.
  std::set<std::string> added_;
};

}  // namespace

void AddClues(const Catalog& catalog, const Vocabulary& vocabulary, ResultCache& cache,
              QueryPlan& plan) {
  for (const SampledScan& found : SampledScansIn(plan)) {
    const Table& table = *found.scan->table;
    ClueFinder finder(found, cache);
    finder.AddOlderVersions();
    const auto add = [&](const std::string& name, const Expr& expression) {
      if (const absl::StatusOr<TermPtr> term = BindOn(table, expression, vocabulary); term.ok())
        finder.Add(name, *term);
    };
    for (const VirtualColumn& column : table.columns) add(column.name, Col(column.name));
    for (const auto& [name, entry] : catalog.functions) add(name, Call(name, {Col("frame")}));
    for (const std::string_view name : kSignals)
      add(std::string(name), Call(absl::StrCat(kSystemPrefix, name), {Col("frame")}));
  }
}

}  // namespace viva
