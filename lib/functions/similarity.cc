#include "functions/similarity.h"

#include <cmath>
#include <numeric>

#include "core/images.h"
#include "core/similarity.h"
#include "core/status.h"
#include "core/vectors.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/embeddings.h"
#include "functions/examples.h"
#include "functions/faces.h"
#include "functions/kernels.h"
#include "model/settings.h"

namespace viva {
namespace {

using Numbers = std::span<const double>;

// Several sums side by side, which the compiler may not make of one.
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

// NULL unless both have a direction.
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
absl::StatusOr<TermPtr> TextEmbedderLike(const TermPtr& vector, const TermPtr& text,
                                         const ModelContext& context) {
  // A stored vector is taken to be the database's own model's.
  if (!vector->has_call) return context.embedding({std::string(kEmbedding), {text}});
  if (vector->kind == Term::Kind::kCall && vector->function->signature().name == kModelFunction) {
    const ModelEntry* named = FindNamed(context.catalog.models, vector->name);
    ASSIGN_OR_RETURN(const ModelEntry model, named ? *named : context.model_for(kEmbedding));
    return Encode(model, text, context);
  }
  if (vector->kind == Term::Kind::kCall && !vector->args.empty() &&
      vector->args[0]->type == Type::Text() &&
      std::ranges::all_of(std::span(vector->args).subspan(1), &Term::is_constant)) {
    Term call = *vector;
    call.args[0] = text;
    return MakeTerm(std::move(call));
  }
  return QueryError(ToString(*vector),
                    " cannot embed a sentence; compare it with an image or a VECTOR");
}

// What does to `input` what `vector` does to its row. Edits are left out: an example is taken as it
// is, so that a picture of a logo finds the crops that show it.
absl::StatusOr<TermPtr> EmbedderLike(const TermPtr& vector, const TermPtr& input,
                                     const ModelContext& context) {
  if (input->type == Type::Text()) return TextEmbedderLike(vector, input, context);
  if (!Contains(vector, &Term::reads_pixels))
    return context.embedding({std::string(kEmbedding), {input}});
  bool reads_more = false;
  const std::function<TermPtr(const TermPtr&)> replace = [&](const TermPtr& term) -> TermPtr {
    reads_more |= term->kind == Term::Kind::kInput || term->is_lookup();
    if (!term->reads_pixels()) return nullptr;
    Term call = *term;
    for (TermPtr& arg : std::span(call.args).first(call.args.size() - call.is_edited))
      arg = IsImage(arg->type) ? FrameOf(input) : Rewrite(arg, replace);
    return WithEdits(std::move(call), EditsOf(input));
  };
  TermPtr embedder = Rewrite(vector, replace);
  if (!reads_more) return embedder;
  return QueryError(ToString(*vector), " is made from more than an image, so it can be compared ",
                    "only with a VECTOR");
}

TermPtr ClipTerm(const TermPtr& vector, const Example& clip, const Value& example) {
  Terms cosines;
  for (const Value::Vector& frame : clip.vectors) {
    cosines.push_back(ScalarTerm(std::string(kExactSimilarity), Type::Double(),
                                 {vector, ExampleTerm(frame, example)}, Cosines));
  }
  const Type numbers = Type::List(Type::Double());
  const auto refuse = [](std::span<const Column>, std::size_t size, Faults& faults) {
    for (std::size_t row = 0; row < size; ++row)
      faults.Set(row, QueryError("similarity to a clip takes several rows, and cannot stand here"));
    return Column::Repeat(Type::Double(), {}, size);
  };
  return ScalarTerm(std::string(kClipSimilarity), Type::Double(),
                    {*Apply("list_value", cosines),
                     ConstantTerm(numbers, Value::List(clip.offsets.begin(), clip.offsets.end()))},
                    refuse);
}

absl::StatusOr<TermPtr> BindSimilarity(CallSite site, const ModelContext& context) {
  ASSIGN_OR_RETURN(const Value exact, TakeOption(site, "exact", Type::Boolean(), false));
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  if (site.args[0]->is_constant() || AsExample(site.args[0])) std::swap(site.args[0], site.args[1]);
  ASSIGN_OR_RETURN(const TermPtr vector, VectorOf(site.args[0], context));
  TermPtr other = site.args[1];
  if (const std::optional<Value> example = AsExample(other)) {
    ASSIGN_OR_RETURN(const TermPtr embedder, EmbedderLike(vector, StandInFor(*example), context));
    ASSIGN_OR_RETURN(const Example embedded, EmbedExample(embedder, *example, context));
    if (embedded.vectors.size() > 1) return ClipTerm(vector, embedded, *example);
    other = ExampleTerm(embedded.vectors[0], *example);
  } else {
    const bool needs_embedding = IsImage(other->type) || other->type == Type::Text();
    ASSIGN_OR_RETURN(
        other, needs_embedding ? EmbedderLike(vector, other, context) : VectorOf(other, context));
  }
  return ScalarTerm(std::string(exact.As<bool>() ? kExactSimilarity : kSimilarity), Type::Double(),
                    {vector, other}, Cosines);
}

}  // namespace

absl::StatusOr<TermPtr> VectorOf(const TermPtr& operand, const ModelContext& context) {
  if (IsImage(operand->type) || operand->type == Type::Text() || AsExample(operand)) {
    ASSIGN_OR_RETURN(const TermPtr embedded,
                     context.embedding({std::string(kEmbedding), {operand}}));
    return Coerce(embedded, Type::Vector());
  }
  if (absl::StatusOr<TermPtr> vector = Coerce(operand, Type::Vector()); vector.ok()) return vector;
  return QueryError(
      "expected an image (RGB, of bytes), a sentence, a constant window or a VECTOR, ", "not ",
      operand->type.ToString());
}

void AddSimilarity(ModelContext context, Registry& registry) {
  if (const auto own = registry.find(kEmbedding); own != registry.end())
    context.embedding = own->second;
  const auto shared = std::make_shared<const ModelContext>(std::move(context));
  Registry added;
  added["similarity"] = [shared](const CallSite& site) { return BindSimilarity(site, *shared); };
  added["cluster"] = [shared](const CallSite& site) { return BindCluster(site, *shared); };
  added["nearest_label"] = [shared](const CallSite& site) {
    return BindNearestLabel(site, *shared);
  };
  added["face_embedding"] = [shared](const CallSite& site) {
    return BindFaceEmbedding(site, *shared);
  };
  added["VECTOR OF"] = [shared](const CallSite& site) -> absl::StatusOr<TermPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, 1));
    return VectorOf(site.args[0], *shared);
  };
  for (auto& [name, binding] : added) AddBuiltin(registry, name, std::move(binding));
}

}  // namespace viva
