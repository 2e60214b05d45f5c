#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "functions/models/model_library.h"
#include "functions/video/frame_clock.h"
#include "store/row_store.h"
#include "store/transcript_store.h"

namespace viva {

// A built-in that some model serves.
struct ModelBuiltin {
  std::string name;
  std::string task;
  std::vector<ModelSource> defaults;  // Best first.
};

const std::vector<ModelBuiltin>& ModelBuiltins();

// The vector of an example or, for a clip, those of some frames and how far into it each lies.
struct Example {
  std::vector<Value::Vector> vectors;
  std::vector<double> offsets;
};

// `embedder` makes a VECTOR from its one input; see examples.h.
using ExampleEmbedder =
    std::function<absl::StatusOr<Example>(const ExprPtr& embedder, const Value& example)>;

// The function that runs the model, and whose results are cached. The model's task decides what it
// takes and returns. `last_parameter` may name one of ModelTask::other_functions.
absl::StatusOr<std::shared_ptr<Function>> ModelFunctionFor(const ModelEntry& model,
                                                           ModelLibrary& library,
                                                           std::string_view last_parameter = "");

// False for a model of sound, whose results are stored by block.
bool StoresResultsByFrame(const ModelEntry& model);

// What one statement knows of models.
struct ModelContext {
  // A cached call of the model. Statistics count it under the model's name.
  absl::StatusOr<ExprPtr> Call(const ModelEntry& model, ExprList args) const;

  ModelLibrary& library;
  const Catalog& catalog;
  // If false, only types are checked, and a built-in that has no model yet gets a placeholder.
  bool runs = false;
  // The model that serves a built-in, which may mean a download.
  std::function<absl::StatusOr<ModelEntry>(std::string_view builtin)> model_for;
  // For speech. `tables` are those whose frames the statement may read.
  std::vector<const Table*> tables;
  const TranscriptStore& transcripts;
  std::shared_ptr<FrameClock> clock;
  RowStore& rows;                 // For tags.
  ExampleEmbedder embed_example;  // Null unless it runs.
  Binding embedding;  // The function of that name, which may be a user's. AddSimilarity sets it.
};

// Binds a use of the function that the model serves, as cheap expressions over cached calls.
absl::StatusOr<ExprPtr> BindModel(const ModelEntry& model, const CallSite& site,
                                  const ModelContext& context);

// Fits a call's arguments to `parameters`, by place and by name, with null for one left out. All
// but the first may be. `options` were taken from the call before; an error names them too.
absl::StatusOr<ExprList> ModelArguments(const CallSite& site, const std::vector<Field>& parameters,
                                        std::vector<std::string> options);

// Adds `classify(frame, detections, model)`, unless a user's function has that name. Its model is
// any function that the registry has by now.
void AddClassify(Registry& registry);

}  // namespace viva
