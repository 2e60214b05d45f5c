#include "functions/models/similarity.h"

#include <cmath>
#include <numeric>

#include "core/images.h"
#include "core/similarity.h"
#include "core/status.h"
#include "core/vectors.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/kernels.h"
#include "functions/models/examples.h"
#include "functions/models/faces.h"
#include "functions/models/tasks/embedding.h"
#include "vector/clusters.h"

namespace viva {
namespace {

using Numbers = std::span<const double>;

// Keeps several partial sums, since the compiler may not reorder one sum to vectorise it.
double Dot(Numbers a, Numbers b) {
  constexpr std::size_t kLanes = 8;
  std::array<double, kLanes> sums{};
  const std::size_t whole = a.size() / kLanes * kLanes;
  for (std::size_t i = 0; i < whole; i += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (std::size_t i = whole; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return std::reduce(sums.begin(), sums.end());
}

// The cosine of two vectors is NULL if either is all zeros or not finite.
Column Cosines(std::span<const Column> args, std::size_t size, Faults& faults) {
  Output out(Type::Double(), size, AllValid(args, size), faults);
  std::optional<double> b_squared;
  for (std::size_t row = 0; row < size; ++row) {
    if (out.IsNull(row)) continue;
    const Numbers a = NumbersAt(args[0], RowIn(args[0], row));
    const Numbers b = NumbersAt(args[1], RowIn(args[1], row));
    if (a.size() != b.size()) {
      out.Set(row, absl::StatusOr<double>(MixedVectors(a.size(), b.size())));
      continue;
    }
    if (!b_squared || args[1].size() > 1) b_squared = Dot(b, b);
    const double cosine = Dot(a, b) / std::sqrt(Dot(a, a) * *b_squared);
    std::isfinite(cosine) ? out.Set(row, std::clamp(cosine, -1.0, 1.0)) : out.SetNull(row);
  }
  return std::move(out).Finish();
}

// A sentence goes to the model that made the vector, or to a function that made it from text.
absl::StatusOr<ExprPtr> TextEmbedderLike(const ExprPtr& vector, const ExprPtr& text,
                                         const ModelContext& context) {
  // A stored vector is taken to be the database's own model's.
  if (!vector->has_call) return context.embedding({std::string(kEmbedding), {text}});
  if (vector->kind == BoundExpr::Kind::kCall &&
      vector->function->signature().name == kModelFunction) {
    const ModelEntry* named = FindNamed(context.catalog.models, vector->name);
    ASSIGN_OR_RETURN(const ModelEntry model, named ? *named : context.model_for(kEmbedding));
    return Encode(model, text, context);
  }
  if (vector->kind == BoundExpr::Kind::kCall && !vector->args.empty() &&
      vector->args[0]->type == Type::Text() &&
      std::ranges::all_of(std::span(vector->args).subspan(1), &BoundExpr::is_constant)) {
    BoundExpr call = *vector;
    call.args[0] = text;
    return MakeBoundExpr(std::move(call));
  }
  return QueryError(ToString(*vector),
                    " cannot embed a sentence; compare it with an image or a VECTOR");
}

// An expression that embeds `input` as `vector` embeds its row. Edits are left out: an example is
// taken as it is, so that a picture of a logo finds the crops that show it.
absl::StatusOr<ExprPtr> EmbedderLike(const ExprPtr& vector, const ExprPtr& input,
                                     const ModelContext& context) {
  if (input->type == Type::Text()) return TextEmbedderLike(vector, input, context);
  if (!Contains(vector, &BoundExpr::reads_pixels))
    return context.embedding({std::string(kEmbedding), {input}});
  bool reads_more = false;
  const std::function<ExprPtr(const ExprPtr&)> replace = [&](const ExprPtr& expr) -> ExprPtr {
    reads_more |= expr->kind == BoundExpr::Kind::kInput || expr->is_join_probe();
    if (!expr->reads_pixels()) return nullptr;
    BoundExpr call = *expr;
    for (ExprPtr& arg : std::span(call.args).first(call.args.size() - call.is_edited))
      arg = IsImage(arg->type) ? FrameOf(input) : Rewrite(arg, replace);
    return WithEdits(std::move(call), EditsOf(input));
  };
  ExprPtr embedder = Rewrite(vector, replace);
  if (!reads_more) return embedder;
  return QueryError(ToString(*vector), " is made from more than an image, so it can be compared ",
                    "only with a VECTOR");
}

ExprPtr ClipExpr(const ExprPtr& vector, const Example& clip, const Value& example) {
  ExprList cosines;
  for (const Value::Vector& frame : clip.vectors) {
    cosines.push_back(ScalarExpr(std::string(kExactSimilarity), Type::Double(),
                                 {vector, ExampleExpr(frame, example)}, Cosines));
  }
  const Type numbers = Type::List(Type::Double());
  const Kernel refuse = FailingKernel(
      Type::Double(), QueryError("similarity to a clip takes several rows, and cannot stand here"));
  return WithTraits(
      ScalarExpr(std::string(kClipSimilarity), Type::Double(),
                 {*Apply("list_value", cosines),
                  ConstantExpr(numbers, Value::List(clip.offsets.begin(), clip.offsets.end()))},
                 refuse),
      {.context = FunctionTraits::Context::kClip, .is_similarity = true});
}

absl::StatusOr<ExprPtr> BindSimilarity(CallSite site, const ModelContext& context) {
  ASSIGN_OR_RETURN(const Value exact, TakeOption(site, "exact", Type::Boolean(), false));
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  if (site.args[0]->is_constant() || AsExample(site.args[0])) std::swap(site.args[0], site.args[1]);
  ASSIGN_OR_RETURN(const ExprPtr vector, VectorOf(site.args[0], context));
  ExprPtr other = site.args[1];
  if (const std::optional<Value> example = AsExample(other)) {
    ASSIGN_OR_RETURN(const ExprPtr embedder, EmbedderLike(vector, StandInFor(*example), context));
    ASSIGN_OR_RETURN(const Example embedded, EmbedExample(embedder, *example, context));
    if (embedded.vectors.size() > 1) return ClipExpr(vector, embedded, *example);
    other = ExampleExpr(embedded.vectors[0], *example);
  } else {
    const bool needs_embedding = IsImage(other->type) || other->type == Type::Text();
    ASSIGN_OR_RETURN(
        other, needs_embedding ? EmbedderLike(vector, other, context) : VectorOf(other, context));
  }
  return WithTraits(ScalarExpr(std::string(exact.As<bool>() ? kExactSimilarity : kSimilarity),
                               Type::Double(), {vector, other}, Cosines),
                    {.is_similarity = true, .may_use_index = !exact.As<bool>()});
}

absl::StatusOr<Column> Clusters(std::span<const Column> args,
                                absl::FunctionRef<absl::Status()> poll) {
  Matrix vectors;
  ASSIGN_OR_RETURN(const Rows rows, vectors.Add(args[0]));
  ASSIGN_OR_RETURN(std::vector<std::int64_t> groups,
                   Cluster(vectors.numbers, vectors.dimensions, args[1].data().doubles[0], poll));
  return Column::Of(Type::BigInt(), std::move(groups)).Spread(rows, args[0].size());
}

// `cluster(a, threshold)` is a function with OVER, though the clause may be left out.
absl::StatusOr<ExprPtr> BindCluster(const CallSite& site, const ModelContext& context) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(const ExprPtr vector, VectorOf(site.args[0], context));
  if (vector->has_over_or_unnest)
    return QueryError(
        "OVER and unnest cannot stand inside cluster; unnest in FROM, or use a subquery");
  ASSIGN_OR_RETURN(const Value least,
                   ConstantOf(site.args[1], "the threshold of cluster", Type::Double()));
  if (!(std::abs(least.As<double>()) <= 1))
    return QueryError("the threshold of cluster is a cosine, from -1 to 1, and not ",
                      least.ToString());
  return MakeBoundExpr(
      {.kind = BoundExpr::Kind::kOver,
       .type = Type::BigInt(),
       .name = site.name,
       .args = {vector, ConstantExpr(Type::Double(), least)},
       .over = {.function = OverClause::Function::kWhole, .arguments = 2, .whole = Clusters}});
}

}  // namespace

absl::StatusOr<ExprPtr> VectorOf(const ExprPtr& operand, const ModelContext& context) {
  if (IsImage(operand->type) || operand->type == Type::Text() || AsExample(operand)) {
    ASSIGN_OR_RETURN(const ExprPtr embedded,
                     context.embedding({std::string(kEmbedding), {operand}}));
    return Coerce(embedded, Type::Vector());
  }
  if (absl::StatusOr<ExprPtr> vector = Coerce(operand, Type::Vector()); vector.ok()) return vector;
  return QueryError(
      "expected an image (RGB, of bytes), a sentence, a constant window or a VECTOR, ", "not ",
      operand->type.ToString());
}

void AddSimilarity(ModelContext context, Registry& registry) {
  if (const auto own = registry.find(kEmbedding); own != registry.end())
    context.embedding = own->second;
  const auto shared = std::make_shared<const ModelContext>(std::move(context));
  const auto add = [&](const std::string& name, auto bind) {
    AddBuiltin(registry, name,
               [shared, bind](const CallSite& site) { return bind(site, *shared); });
  };
  add("similarity", BindSimilarity);
  add("cluster", BindCluster);
  add("nearest_label", BindNearestLabel);
  add("face_embedding", BindFaceEmbedding);
  add("VECTOR OF", [](const CallSite& site, const ModelContext& models) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, 1));
    return VectorOf(site.args[0], models);
  });
}

}  // namespace viva
