#include "core/status.h"
#include "core/vectors.h"
#include "functions/coercion.h"
#include "functions/similarity.h"
#include "vector/clusters.h"

namespace viva {
namespace {

absl::StatusOr<Column> Clusters(std::span<const Column> args,
                                absl::FunctionRef<absl::Status()> poll) {
  Matrix vectors;
  ASSIGN_OR_RETURN(const Rows rows, vectors.Add(args[0]));
  ASSIGN_OR_RETURN(std::vector<std::int64_t> groups,
                   Cluster(vectors.numbers, vectors.dimensions, args[1].data().doubles[0], poll));
  return Column::Of(Type::BigInt(), std::move(groups)).Spread(rows, args[0].size());
}

}  // namespace

// It is a function with OVER, which may be left out.
absl::StatusOr<TermPtr> BindCluster(const CallSite& site, const ModelContext& context) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(const TermPtr vector, VectorOf(site.args[0], context));
  if (vector->has_over_or_unnest)
    return QueryError(
        "OVER and unnest cannot stand inside cluster; unnest in FROM, or use a subquery");
  ASSIGN_OR_RETURN(const Value least,
                   ConstantOf(site.args[1], "the threshold of cluster", Type::Double()));
  if (!(std::abs(least.As<double>()) <= 1))
    return QueryError("the threshold of cluster is a cosine, from -1 to 1, and not ",
                      least.ToString());
  return MakeTerm(
      {.kind = Term::Kind::kOver,
       .type = Type::BigInt(),
       .name = site.name,
       .args = {vector, ConstantTerm(Type::Double(), least)},
       .over = {.function = OverClause::Function::kWhole, .arguments = 2, .whole = Clusters}});
}

}  // namespace viva
