#pragma once

#include <cstdint>
#include <vector>

#include "engine/session.h"
#include "model/backend.h"
#include "optimizer/samples.h"

namespace viva {

// Evenly spaced rows of the table that have a picture: all of them, or some thousands.
absl::StatusOr<FrameList> PicturesThroughout(const Table& table, QueryContext& context);

// Whether the model runs on the faces or the lines of text that another one finds.
inline bool TakesRegions(const ModelFunctionSpec& spec) {
  return !spec.load_encoder && spec.parameters.size() > 1;
}

// Some frames of a table, on which to try models that the catalog need not have.
class CalibrationSample {
 public:
  struct Recorded {
    std::vector<Tensor> inputs;
    std::int64_t frames = 0;  // That gave any.
  };

  // The table must be of the context's catalog. The arguments must outlive the sample.
  CalibrationSample(Session& session, QueryContext& context, const Table& table)
      : session_(session), context_(context), table_(table) {}

  // Frames must come in the order of a scan.
  void Add(std::int64_t frame) { frames_.push_back(frame); }
  std::int64_t size() const { return std::ssize(frames_); }

  // What the model's main graph is given for these frames. Nothing of it is written anywhere.
  absl::StatusOr<Recorded> InputsOf(const ModelEntry& model);
  // What the model's function gives for each frame, through the cache. Faces are not named.
  absl::StatusOr<std::vector<Value>> ResultsOf(const ModelEntry& model);

 private:
  // Evaluates `choose(bound)` for each frame, where `bound` is the model's function of the frame.
  absl::StatusOr<std::vector<Value>> Evaluate(const ModelEntry& model,
                                              absl::FunctionRef<ExprPtr(const ExprPtr&)> choose);

  Session& session_;
  QueryContext& context_;
  const Table& table_;
  FrameList frames_;
};

}  // namespace viva
