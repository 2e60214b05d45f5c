#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "functions/frame_clock.h"
#include "functions/model_library.h"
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
    std::function<absl::StatusOr<Example>(const TermPtr& embedder, const Value& example)>;

// The cached step that runs the model; its task decides what it takes and gives.
absl::StatusOr<std::shared_ptr<Function>> StepFor(const ModelEntry& model, ModelLibrary& library);

// What one statement knows of models.
struct ModelContext {
  // A call of the model's step. Statistics count it under the model's name.
  absl::StatusOr<TermPtr> Call(const ModelEntry& model, Terms args) const;

  ModelLibrary& library;
  const Catalog& catalog;
  // If not, only types are checked, and a built-in that has no model yet gets a stand-in.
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

// Binds a use of the function that the model serves: cached steps, under cheap terms.
absl::StatusOr<TermPtr> BindModel(const ModelEntry& model, const CallSite& site,
                                  const ModelContext& context);

// Fits a call's arguments to `parameters`, by place and by name, with null for one left out. All
// but the first may be. `options` were taken from the call before; an error names them too.
absl::StatusOr<Terms> ModelArguments(const CallSite& site, const std::vector<Field>& parameters,
                                     std::vector<std::string> options);

}  // namespace viva
