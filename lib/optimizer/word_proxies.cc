#include "optimizer/word_proxies.h"

#include <algorithm>

#include "functions/models/tasks/embedding.h"
#include "optimizer/sought_words.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// Each takes a call of the text encoder, and a pass over the frames' vectors.
constexpr std::size_t kMostWordProxies = 4;

// The calls by which one model embeds a scan's frame, and a text that is input 0.
struct FrameAndTextEncoders {
  ExprPtr frame;
  ExprPtr text;
};

// Prefers a model that has vectors in the cache, and then the one that serves `embedding`.
std::optional<FrameAndTextEncoders> FindEncoders(const Table& table, const Catalog& catalog,
                                                 const BindContext& binding, ResultCache& cache) {
  std::optional<FrameAndTextEncoders> best;
  for (const ModelEntry& model : catalog.models) {
    if (!model.reads_text) continue;
    const auto embed = [&](const ExprPtr& input) -> ExprPtr {
      const ExprPtr call = binding.Apply({model.name, {input}}).value_or(nullptr);
      // A user's function may have taken the model's name.
      const bool is_own = call && call->function && call->type == Type::Vector() &&
                          call->function->signature().version == model.version;
      return is_own ? call : nullptr;
    };
    const FrameAndTextEncoders encoders{embed(FrameInputs(table)[kFrameSlot]),
                                        embed(InputExpr(0, {"words", Type::Text()}))};
    if (!encoders.frame || !encoders.text) continue;
    const bool is_cached = cache.Knows(CallKey(*encoders.frame));
    const bool is_default = model.name == kEmbedding;
    if (best && !is_cached && !is_default) continue;
    if (best && cache.Knows(CallKey(*best->frame)) && !(is_cached && is_default)) continue;
    if (RunsWithoutFetching(model, encoders.frame->function->signature().on_gpu)) best = encoders;
  }
  return best;
}

std::vector<SoughtWords> WordsOfScan(const SampledScan& found, const QueryContext& context) {
  const std::optional<node::Search>& search = found.scan->search;
  std::vector<SoughtWords> all;
  if (found.evaluate->filter) all = WordsSoughtBy(found.evaluate->filter, context);
  // An estimate adds up its outputs, and fits each proxy in either direction.
  for (const ExprPtr& output : search ? ExprList() : found.evaluate->outputs) {
    if (!output) continue;
    for (const SoughtWords& words : WordsSoughtBy(output, context)) {
      if (std::ranges::count(all, words.text, &SoughtWords::text) == 0) all.push_back({words.text});
    }
  }
  all.resize(std::min(all.size(), kMostWordProxies));
  return all;
}

absl::StatusOr<node::ProxyScore> WordProxyFor(const SoughtWords& words,
                                              const FrameAndTextEncoders& encoders,
                                              const BindContext& binding) {
  // The text is put in after binding, which would take a file's name for that file.
  const ExprPtr text = ConstantExpr(Type::Text(), words.text);
  const ExprPtr text_vector = Substitute(encoders.text, {text});
  const ExprPtr placeholder = InputExpr(kFirstElementSlot - 1, {"words", Type::Vector()});
  ASSIGN_OR_RETURN(ExprPtr score, binding.Apply({"similarity", {encoders.frame, placeholder}}));
  const bool hinders = words.effect == SoughtWords::Effect::kHinders;
  if (hinders) {
    ASSIGN_OR_RETURN(score, binding.Apply({"-", {ConstantExpr(Type::Double(), 0.0), score}}));
  }
  score = Rewrite(score, [&](const ExprPtr& part) {
    return part->id == placeholder->id ? text_vector : nullptr;
  });
  return node::ProxyScore{
      .name = absl::StrCat(hinders ? "distance from " : "similarity to ", ToString(*text)),
      .subplan = std::make_shared<node::Evaluate>(Standalone({.outputs = {score}}, kFrameSlot)),
      .trusted = words.effect != SoughtWords::Effect::kUnknown,
      .frame_vector = encoders.frame,
      .text_vector = text_vector};
}

}  // namespace

Rule WordProxiesRule(const QueryContext& context, std::function<BindContext()> bind_context) {
  auto apply = [&context, bind_context = std::move(bind_context)](const RuleContext& rule,
                                                                  QueryPlan& plan) -> absl::Status {
    if (std::ranges::none_of(rule.catalog.models, &ModelEntry::reads_text)) return absl::OkStatus();
    for (const SampledScan& found : SampledScansIn(plan)) {
      using enum node::Search::Kind;
      const std::optional<node::Search>& search = found.scan->search;
      if (search && search->kind != kLimit && search->kind != kCertified) continue;
      const BindContext binding = bind_context();
      const std::optional<FrameAndTextEncoders> encoders =
          FindEncoders(*found.scan->table, rule.catalog, binding, context.store().results);
      if (!encoders) continue;
      for (const SoughtWords& words : WordsOfScan(found, context)) {
        ASSIGN_OR_RETURN(found.scan->proxies.emplace_back(),
                         WordProxyFor(words, *encoders, binding));
      }
      found.scan->proxies.push_back({.name = "embeddings of some frames",
                                     .subplan = std::make_shared<node::Evaluate>(
                                         Standalone({.outputs = {encoders->frame}}, kFrameSlot)),
                                     .frame_vector = encoders->frame});
    }
    return absl::OkStatus();
  };
  return {.name = "word_proxies", .apply = std::move(apply), .is_optional = true};
}

}  // namespace viva
