#include "optimizer/cached_proxies.h"

#include <algorithm>
#include <set>

#include "functions/calls.h"
#include "functions/video/signals.h"
#include "plan/columns.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// Each proxy takes a pass over the cache, and memory for every row.
constexpr std::size_t kMostProxies = 8;
constexpr std::size_t kMostOlderVersions = 2;

class ProxyFinder {
 public:
  ProxyFinder(const SampledScan& found, ResultCache& cache) : scan_(*found.scan), cache_(cache) {
    for (const ExprPtr& root : ExprsOf(*found.evaluate))
      Walk(root, [&](const ExprPtr& expr) { seen_.insert(expr->id); });
    if (found.evaluate->filter && found.evaluate->filter->has_call)
      targets_.push_back(IsTrue(found.evaluate->filter));
    std::ranges::copy_if(found.evaluate->outputs, std::back_inserter(targets_),
                         [](const ExprPtr& output) { return output && output->has_call; });
    std::erase_if(targets_, [&](const ExprPtr& target) {
      return ReadsSlotsFrom(target, FrameColumns(*scan_.table).size());
    });
  }

  void AddOlderVersions() {
    for (const ExprPtr& target : targets_) {
      for (const ExprPtr& call : CallsIn({target})) {
        for (const std::string& version :
             cache_.OtherVersions(CallKey(*call), kMostOlderVersions)) {
          BoundExpr older = *call;
          Signature signature = call->function->signature();
          signature.version = version;
          older.function = MakeAbsentFunction(std::move(signature));
          Add("another version of " + call->name, Rewrite(target, [&](const ExprPtr& part) {
                return part->id == call->id ? MakeBoundExpr(older) : nullptr;
              }));
        }
      }
    }
  }

  void Add(const std::string& name, const ExprPtr& expr) {
    const Type& type = expr->type;
    if (type != Type::Boolean() && !type.is_number() && type != Type::Vector()) return;
    const auto is_cached = [&](const ExprPtr& call) { return cache_.Knows(CallKey(*call)); };
    const ExprList calls = CallsIn({expr});
    // A call that the query makes itself is cached only for rows whose outcome is known anyway.
    const auto is_own = [&](const ExprPtr& call) { return seen_.contains(call->id); };
    if (expr->is_constant() || scan_.proxies.size() >= kMostProxies ||
        !std::ranges::all_of(calls, is_cached) ||
        (!calls.empty() && std::ranges::all_of(calls, is_own)) || !added_.insert(expr->id).second ||
        seen_.contains(expr->id)) {
      return;
    }
    scan_.proxies.push_back(
        {name, std::make_shared<node::Evaluate>(Standalone({.outputs = {expr}}, kFrameSlot))});
  }

 private:
  node::Scan& scan_;
  ResultCache& cache_;
  ExprList targets_;
  std::set<std::string> seen_;  // The ids of the node's expressions.
  std::set<std::string> added_;
};

void AddCachedProxies(const SampledScan& found, const Catalog& catalog,
                      const BindContext& bind_context, ResultCache& cache) {
  const Table& table = *found.scan->table;
  ProxyFinder finder(found, cache);
  finder.AddOlderVersions();
  const auto add = [&](const std::string& name, const Expr& expression) {
    if (const absl::StatusOr<ExprPtr> expr = BindOn(table, expression, bind_context); expr.ok())
      finder.Add(name, *expr);
  };
  for (const VirtualColumn& column : table.columns) add(column.name, Col(column.name));
  for (const auto& [name, entry] : catalog.functions) add(name, Call(name, {Col("frame")}));
  for (const std::string_view name : kSignals)
    add(std::string(name), Call(absl::StrCat(kSystemPrefix, name), {Col("frame")}));
}

}  // namespace

Rule CachedProxiesRule(ResultCache& cache, std::function<BindContext()> bind_context) {
  auto apply = [&cache, bind_context = std::move(bind_context)](const RuleContext& context,
                                                                QueryPlan& plan) {
    const std::vector<SampledScan> scans = SampledScansIn(plan);
    if (scans.empty()) return absl::OkStatus();
    const BindContext binding = bind_context();
    for (const SampledScan& scan : scans) AddCachedProxies(scan, context.catalog, binding, cache);
    return absl::OkStatus();
  };
  return {.name = "cached_proxies", .apply = std::move(apply), .is_optional = true};
}

}  // namespace viva
